from gann_dist.cli import main

main()
