"""Shows a snapshot as metrics, pages, reports and terminal text. Views do no arithmetic on money."""
