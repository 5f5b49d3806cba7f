from holdback.cli import program

program()
