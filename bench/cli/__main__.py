from faultgraph.bench.cli import main

main()
