"""`goalgate chat`: an interactive client in the terminal."""
