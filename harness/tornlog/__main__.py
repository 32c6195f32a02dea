from tornlog.cli.main import main

main()
