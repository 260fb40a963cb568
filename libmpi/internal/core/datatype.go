package core

type datatypes struct{}

func (*datatypes) init() {}
