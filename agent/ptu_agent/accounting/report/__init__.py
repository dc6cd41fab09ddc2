"""What the weekly report and the live page show, with all arithmetic done."""
