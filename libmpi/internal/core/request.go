package core

type requests struct{}

func (*requests) init() {}
