"""Archives the weekly reports, and sends them."""
