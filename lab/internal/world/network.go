package world

func (*World) handleNetworkCommands() {}
