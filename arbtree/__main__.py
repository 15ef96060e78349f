from arbtree.cli.main import main

main()
