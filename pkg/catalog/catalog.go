// Package catalog reads and writes price lists in CSV, as a spreadsheet of any country saves them.
package catalog

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/documents"
)

type column string

const (
	colProvider column = "provider"
	colRegion   column = "region"
	colType     column = "instance_type"
	colArch     column = "arch"
	colCPU      column = "vcpu"
	colMemory   column = "memory_mib"
	colGPUs     column = "gpu_count"
	colGPUModel column = "gpu_model"
	colOnDemand column = "ondemand_hourly"
	colSpot     column = "spot_hourly"
	colCurrency column = "currency"
	colZones    column = "zones"
	colDisk     column = "disk_gib"
	colVolumes  column = "max_volumes"
)

var (
	columns = []column{
		colProvider, colRegion, colType, colArch, colCPU, colMemory, colGPUs, colGPUModel, colOnDemand, colSpot, colCurrency,
		colZones, colDisk, colVolumes,
	}
	required = []column{colProvider, colRegion, colType, colArch, colCPU, colMemory, colOnDemand, colCurrency}
)

const separators = ",;\t|"

// Read returns one offer for each zone and capacity type of each row. name is for error messages.
func Read(name string, from io.Reader) ([]api.Offer, error) {
	text, err := documents.Text(name, from)
	if err != nil {
		return nil, err
	}
	above, text, separator := fromHeader(text)
	reader := csv.NewReader(bytes.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = separator, -1, separator != '\t'
	var header []column
	var list offerList
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, fmt.Errorf("%s:%d: %w: put a cell that holds a quote in quotes, and double the quote", name, above+bad.StartLine, bad.Err)
		}
		line, _ := reader.FieldPos(0)
		switch line += above; {
		case strings.TrimSpace(strings.Join(cells, "")) == "" || strings.HasPrefix(cells[0], "#"):
		case header == nil:
			header, err = headerOf(cells)
		case !slices.Equal(titles(cells), header):
			err = list.add(line, row{header: header, cells: cells, separator: separator})
		}
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, line, err)
		}
	}
	if len(list.offers) == 0 {
		return nil, fmt.Errorf("%s lists no offers: it needs a header with %s, and a row for each type", name, join(required))
	}
	return list.offers, nil
}

// fromHeader drops any title above the header, and says how many lines that took and what separates the cells.
func fromHeader(text []byte) (above int, rest []byte, separator rune) {
	if !bytes.Contains(text, []byte("\n")) {
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	rest = text
	for line := range bytes.Lines(text) {
		for _, separator := range separators {
			known := slices.DeleteFunc(titles(strings.Split(string(line), string(separator))), func(c column) bool { return !slices.Contains(columns, c) })
			if len(known) > 1 {
				return above, rest, separator
			}
		}
		if above, rest = above+1, rest[len(line):]; above > 100 {
			break
		}
	}
	return 0, text, ','
}

var spelling = strings.NewReplacer(" ", "_", "-", "_")

func titles(cells []string) []column {
	header := make([]column, len(cells))
	for i, cell := range cells {
		header[i] = column(spelling.Replace(strings.ToLower(strings.Trim(cell, "\" \t\r\n\u00a0"))))
	}
	return header
}

func headerOf(cells []string) ([]column, error) {
	header := titles(cells)
	missing := slices.DeleteFunc(slices.Clone(required), func(c column) bool { return slices.Contains(header, c) })
	if len(missing) > 0 {
		return nil, fmt.Errorf("the header lacks %s: a price list has the columns %s", join(missing), join(columns))
	}
	for i, c := range header {
		if slices.Contains(columns, c) && slices.Contains(header[:i], c) {
			return nil, fmt.Errorf("the header has %s twice: keep one", c)
		}
	}
	return header, nil
}

func join(list []column) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(list), "[]"), " ", ", ")
}

type offerList struct {
	offers []api.Offer
	seen   map[api.OfferKey]listed
}

type listed struct{ index, line int }

func (l *offerList) add(line int, r row) error {
	offers, err := r.offers()
	if l.seen == nil {
		l.seen = map[api.OfferKey]listed{}
	}
	for _, o := range offers {
		if before, twice := l.seen[o.OfferKey]; !twice {
			l.seen[o.OfferKey], l.offers = listed{len(l.offers), line}, append(l.offers, o)
		} else if l.offers[before.index] != o {
			return fmt.Errorf("%s in %s is on line %d too, with other figures: keep one", o.InstanceType, o.Zone, before.line)
		}
	}
	return err
}
