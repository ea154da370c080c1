package plans

import (
	"flag"
	"testing"
)

var pattern = flag.String("load", "testdata/*", "the recordings to judge, without their suffix")

func TestChanges(t *testing.T) { Judge(t, Load(t, *pattern)) }

func TestLoadRatios(t *testing.T) { JudgeLoadRatios(t, Load(t, *pattern)) }
