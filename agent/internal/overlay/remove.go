package overlay

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/nftables"
	"github.com/vishvananda/netlink"
)

// Remove takes the host off the overlay: the interface with its routes, the routing rules and the nftables table.
// It succeeds where there are none.
func Remove(context.Context) error {
	link, err := netlink.LinkByName(Interface)
	if err == nil {
		err = netlink.LinkDel(link)
	} else if _, absent := errors.AsType[netlink.LinkNotFoundError](err); absent {
		err = nil
	}
	var conn nftables.Conn
	conn.DelTable(conn.AddTable(ourTable()))
	if err := errors.Join(err, tunnelServices(nil), conn.Flush()); err != nil {
		return fmt.Errorf("remove the overlay: %w", err)
	}
	return nil
}
