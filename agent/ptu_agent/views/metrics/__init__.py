"""The metrics page. Each metric is declared once; the page, the export and the reference all come from that."""
