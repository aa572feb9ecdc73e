"""`python -m anchorex_plugin`, the same as `anchorex`."""

from anchorex_plugin.cli import main

if __name__ == "__main__":
    main(prog_name="anchorex")
