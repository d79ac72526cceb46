package entries

import (
	"context"
	"encoding/xml"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/cache/storage"
)

// Part names a piece of an upload. The pieces are never joined, which would write every byte twice.
type Part string

// BlockList is the part that gives the order of the blocks, in Azure's XML. Without one, parts go by their offsets.
const BlockList Part = "list"

// Block is the part that a block list names by that id.
func Block(id string) (Part, error) {
	if id == "" || len(id) > maxBlockID {
		return "", invalid("a block's id must have 1 to %d characters", maxBlockID)
	}
	return Part("block-" + digest(id)), nil
}

// At is the part that begins at an offset.
func At(offset int64) Part { return Part(fmt.Sprintf("at-%d", offset)) }

func (p Part) attempt(id int64) string { return fmt.Sprintf("%s.%0*d", p, idWidth, id) }

func (p Part) maxSize() int64 {
	if p == BlockList {
		return maxBlockList
	}
	return maxPart
}

// assemble returns the blobs that make up an entry of that size, in their order, and the names of the others.
func (s *Store) assemble(ctx context.Context, folder string, size int64) (_ []storage.Blob, spare []string, _ error) {
	all, err := s.storage.List(ctx, folder)
	if err != nil {
		return nil, nil, err
	}
	latest, unused := map[Part]storage.Blob{}, map[string]bool{}
	for _, blob := range all {
		unused[blob.Name] = true
		if part, _, _ := strings.Cut(blob.Name, "."); blob.Name > latest[Part(part)].Name {
			latest[Part(part)] = blob
		}
	}
	order := byOffset(latest)
	if list, hasList := latest[BlockList]; hasList {
		if order, err = s.readBlockList(ctx, folder, list.Name); err != nil {
			return nil, nil, err
		}
	}
	if len(order) > maxParts {
		return nil, nil, invalid("an entry may have at most %d parts", maxParts)
	}
	var parts []storage.Blob
	var sum int64
	for _, part := range order {
		blob, exists := latest[part]
		if !exists {
			return nil, nil, invalid("the block list names a block that was not uploaded")
		}
		parts, sum = append(parts, blob), sum+blob.Size
		delete(unused, blob.Name)
	}
	if sum != size {
		return nil, nil, invalid("the entry should have %d bytes, but %d were uploaded", size, sum)
	}
	return parts, slices.Collect(maps.Keys(unused)), nil
}

// byOffset follows the parts from the start until there is a gap.
func byOffset(blobs map[Part]storage.Blob) (order []Part) {
	for offset := int64(0); blobs[At(offset)].Size > 0; offset += blobs[At(offset)].Size {
		order = append(order, At(offset))
	}
	return order
}

func (s *Store) readBlockList(ctx context.Context, folder, name string) (order []Part, _ error) {
	content, err := s.storage.Open(ctx, folder, name, 0)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	var list struct {
		XMLName xml.Name `xml:"BlockList"`
		IDs     []string `xml:",any"`
	}
	if err := xml.NewDecoder(content).Decode(&list); err != nil {
		return nil, invalid("the block list cannot be read: %v", err)
	}
	for _, id := range list.IDs {
		part, err := Block(id)
		if err != nil {
			return nil, err
		}
		order = append(order, part)
	}
	return order, nil
}
