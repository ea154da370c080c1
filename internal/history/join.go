package history

import "github.com/tokwire/tokwire/accounting"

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
	first := 0 // the place of the first that waits
	waiting := &Store{room: heldWhole}
	err := in.read(func(e Entry) error {
		if e.Fingerprints != nil {
			join.Add(e.Record)
		} else if e.Place == first {
			first++
			return each(e)
		}
		return waiting.Add(e.Record)
	})
	if err != nil {
		return err
	}
	_, err = scan(waiting, choice{}, func(index int, r *accounting.Record) error {
		if r.Fingerprints != nil {
			join.Amend(r)
		}
		return each(in.entry(r, first+index))
	})
	return err
}
