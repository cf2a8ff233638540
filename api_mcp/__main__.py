from api_mcp.cli import main

main()
