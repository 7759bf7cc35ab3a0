from ebb.compat._redirect import become_paddle

become_paddle()
