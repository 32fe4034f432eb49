from guide._cli.app import main

main()
