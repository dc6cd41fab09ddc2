"""The types that every stage shares. Nothing here names a cloud or does any input or output."""
