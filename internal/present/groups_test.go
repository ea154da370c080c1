package present

import (
	"strconv"
	"strings"
	"testing"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
)

func TestGroups(t *testing.T) {
	type records = []*accounting.Record
	labelled := turn("a", 2)
	labelled.Labels = map[string]string{"turn": "left", "conversation": "mine"}
	tagged := missedTurn(10, "moved", "")
	tagged.Model = "big"
	tagged.Tags = map[string]string{"user": "ann"}
	for _, c := range []struct {
		by      string
		records records
		want    string
	}{
		{"turn", records{turn("a", 10), notStreamed(), turn("a", 9), turn("b", 9)}, "9; 10; none"},
		{"conversation", records{turn("b", 1), turn("a", 1), turn("a", 2)}, "a; b"},
		{"cache_miss", records{tagged, turn("a", 2)}, "moved; none"},
		{"user", records{tagged, turn("a", 2)}, "ann; none"},
		{"model, turn,model", records{turn("a", 10), tagged, turn("a", 2)}, "big, 10; m, 2; m, 10"},
		{"turn", records{turn("b", 3), labelled}, "3; left"},
		{"conversation", records{labelled, turn("b", 3)}, "b; mine"},
	} {
		var got []string
		for _, g := range build(analysis.Options{By: by(c.by)}, c.records...).Groups {
			got = append(got, g.Name)
		}
		if strings.Join(got, "; ") != c.want {
			t.Errorf("by %s: %q, want %s", c.by, got, c.want)
		}
	}
}

func TestManyConversationsShowTheLargest(t *testing.T) {
	var records []*accounting.Record
	for i := range 300 {
		records = append(records, turn("c"+strconv.Itoa(i), 1+i))
	}
	r := build(analysis.Options{By: by("conversation")}, records...)
	if rows := groups(r.Report).Rows; len(r.Groups) != analysis.MaxNames+1 || len(rows) != shownConversations || rows[1].Cells[0] != "c199" {
		t.Errorf("%d groups, shown as %v", len(r.Groups), rows)
	}
	wantWords(t, formats(t, r, analysis.Options{}, nil)["text"], "20,000 20,000 99.5%", "30 of 201 groups", `"other" holds the rest`)
}

func TestTheTurnsOfAConversationStayTogether(t *testing.T) {
	var got []string
	for _, g := range shownGroups(build(analysis.Options{By: analysis.By{"turn", "conversation"}}, turn("a", 4), turn("b", 3), turn("b", 2)).Report) {
		got = append(got, g.Name)
	}
	if strings.Join(got, "; ") != "2, b; 3, b; 4, a" {
		t.Errorf("%q", got)
	}
}
