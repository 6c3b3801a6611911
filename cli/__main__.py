from trailsift.cli.main import main

main()
