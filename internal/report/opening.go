package report

import (
	"slices"

	"github.com/tokwire/tokwire/internal/analysis/hops"
)

// Opening answers, in words, the question that --sweep, --baseline or --behind asked. It comes before the warnings.
func (r *Report) Opening() []Warning {
	statements := r.Sweep.statements()
	if r.Comparison != nil {
		for _, s := range r.Comparison.Opening {
			statements = append(statements, Warning(s))
		}
	}
	return append(statements, r.Hops.statements()...)
}

// OpeningTables hold the evidence for the opening.
func (r *Report) OpeningTables() []Table {
	return slices.DeleteFunc([]Table{r.Sweep.table(), r.baselineTable(), r.Hops.table()}, Table.isEmpty)
}

// Warnings adds those about the input to those about its requests.
func (r *Report) Warnings() []Warning {
	warnings := r.Summary.Warnings()
	if r.Comparison == nil {
		return append(warnings, r.inputWarnings()...)
	}
	for _, s := range r.Comparison.Warnings {
		warnings = append(warnings, Warning(s))
	}
	return warnings
}

func (r *Report) inputWarnings() []Warning {
	var warnings []Warning
	if r.Repeated != nil {
		warnings = append(warnings, repeatedWarning(r.Repeated))
	}
	if r.MostlyCached {
		warnings = append(warnings, Warning{
			"This benchmark was mostly cached: " + percent(r.CacheHitRate) + " of its prompt tokens were hits.",
			"New prompts would have a longer TTFT, and leave less room for others. Unless your traffic repeats itself as much, " +
				"start each prompt with other words, or turn the engine's prefix cache off.",
		})
	}
	return warnings
}

func (s *Summary) isMostlyCached() bool { return orZero(s.CacheHitRate) > 0.5 }

// RepeatedWarning is for the formats that have no place for warnings. It is empty if no request was in two files.
func (r *Report) RepeatedWarning() string {
	if r.Repeated == nil {
		return ""
	}
	return repeatedWarning(r.Repeated).String()
}

func repeatedWarning(repeated *hops.Repeated) Warning {
	n := plural(repeated.Requests, "request")
	if repeated.Sampled {
		n = "at least " + n
	}
	if repeated.Copies == repeated.Requests {
		return Warning{"Counted twice: " + n + ".", "The same records are in more than one file. Name each file once."}
	}
	if repeated.Doubtful == repeated.Requests {
		return Warning{
			"Perhaps counted twice: " + n + ".",
			"Their ids are in more than one file, but at other times, and separate runs can share such ids. " +
				"If the files are the two sides of a gateway, use: tokwire report OUTER --behind INNER",
		}
	}
	return Warning{
		"Counted twice, to judge by their ids: " + n + ".",
		"They are in more than one file. For the two sides of a gateway, use: tokwire report OUTER --behind INNER",
	}
}
