from geosm.cli import main

main()
