"""Online quality: what lists showed, the clicks and revenue that they led to, and experiments."""
