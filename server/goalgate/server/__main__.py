from goalgate.server.main import main

main()
