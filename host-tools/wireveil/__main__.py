from wireveil.cli.main import main

main()
