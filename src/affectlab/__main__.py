from affectlab.cli.main import main

main()
