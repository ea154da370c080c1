package history

import "github.com/tokwire/tokwire/accounting"

// heldWhole is how many records wait for a join as they are. Any more wait compressed, which is smaller and slower.
const heldWhole = 200_000

// Join corrects records by what those of other proxies show.
type Join interface {
	// Add takes each record that has fingerprints.
	Add(r *accounting.Record)
	// Amend takes the same records in the same order, once all have been added.
	Amend(r *accounting.Record)
}

// readJoined is read, with the options' join. From the first record that has fingerprints, all wait for the last.
func (in *Input) readJoined(each func(Entry) error) error {
	if in.options.NewJoin == nil {
		return in.read(each)
	}
	join := in.options.NewJoin()
	var held []Entry // past heldWhole, their records are in rest
	rest := NewStore("")
	err := in.read(func(e Entry) error {
		switch {
		case e.Fingerprints != nil:
			join.Add(e.Record)
		case held == nil:
			return each(e)
		}
		held = append(held, e)
		if len(held) <= heldWhole {
			return nil
		}
		held[len(held)-1].Record = nil
		return rest.Add(e.Record)
	})
	if err != nil || held == nil {
		return err
	}
	release := func(e Entry) error {
		if e.Fingerprints != nil {
			join.Amend(e.Record)
		}
		return each(e)
	}
	for _, e := range held[:min(len(held), heldWhole)] {
		if err := release(e); err != nil {
			return err
		}
	}
	_, err = rest.scan(Period{}, func(index int, r *accounting.Record) error {
		e := held[heldWhole+index]
		e.Record = r
		return release(e)
	})
	return err
}
