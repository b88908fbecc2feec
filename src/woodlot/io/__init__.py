"""Tables in and out, and models out in other formats."""
