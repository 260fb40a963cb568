package core

type ops struct{}

func (*ops) init() {}
