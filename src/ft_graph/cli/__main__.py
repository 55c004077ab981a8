from ft_graph.cli import main

raise SystemExit(main())
