package world

func (*World) handleHostCommands() {}
