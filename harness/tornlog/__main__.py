from tornlog.cli.start import main

main()
