sec
