from nodewave.cli import main

main()
