"""`python -m trt_codemod`."""

from trt_codemod.cli.main import main

if __name__ == "__main__":
    main(prog_name="trt-codemod")
