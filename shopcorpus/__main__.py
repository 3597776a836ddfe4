from shopcorpus.cli import main

main()
