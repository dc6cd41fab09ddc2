"""The words that every stage shares. Nothing here names a cloud or does any input or output."""
