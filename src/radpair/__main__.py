"""For torchrun -m radpair."""

from radpair.cli.main import main

main()
