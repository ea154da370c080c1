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
	var held []Entry // without their records
	records := &Store{room: new(heldWhole)}
	err := in.read(func(e Entry) error {
		r := e.Record
		switch {
		case r.Fingerprints != nil:
			join.Add(r)
		case held == nil:
			return each(e)
		}
		e.Record = nil
		held = append(held, e)
		return records.Add(r)
	})
	if err != nil {
		return err
	}
	_, err = records.scan(Period{}, func(index int, r *accounting.Record) error {
		if r.Fingerprints != nil {
			join.Amend(r)
		}
		e := held[index]
		e.Record = r
		return each(e)
	})
	return err
}
