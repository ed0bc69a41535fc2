from calgen.cli.main import main

raise SystemExit(main())
