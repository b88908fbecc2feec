"""`python -m woodlot` is the command line."""

from woodlot.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
