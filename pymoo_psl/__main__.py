import sys

from pymoo_psl.cli import main

sys.exit(main())
