package main

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/tokwire/tokwire/internal/app/console"
)

// The page's introduction is written by hand. What follows the marker comes from the flags themselves.
func TestFlagsPageIsCurrent(t *testing.T) {
	t.Parallel()
	const (
		path   = "../../docs/flags.md"
		marker = "<!-- The rest is generated from the flags' help: go test ./cmd/tokwire -run TestFlagsPageIsCurrent -update -->\n"
	)
	introduction, _, found := strings.Cut(contentOf(path), marker)
	if !found {
		t.Fatalf("%s lacks the line %s", path, marker)
	}
	var page strings.Builder
	page.WriteString(introduction + marker)
	for _, command := range newParser(&console.Streams{}).Model.Children {
		writeCommand(&page, command)
	}
	wantGolden(t, path, page.String())
}

func writeCommand(page *strings.Builder, command *kong.Node) {
	fmt.Fprintf(page, "\n## `tokwire %s`\n\n", command.Name)
	detail, examples, _ := strings.Cut(command.Detail, "Examples:\n\n")
	fmt.Fprintln(page, markdown(strings.TrimSpace(command.Help+" "+detail)))
	fmt.Fprintf(page, "\n```sh\n%s\n```\n", strings.ReplaceAll(examples, "\t", ""))
	if len(command.Positional) > 0 {
		fmt.Fprint(page, "\n| Argument | Meaning |\n|---|---|\n")
	}
	for _, arg := range command.Positional {
		fmt.Fprintf(page, "| `%s` | %s |\n", arg.Summary(), markdown(arg.Help))
	}

	var groups []string // in the order of the help
	for _, f := range command.Flags {
		if !slices.Contains(groups, f.Tag.Group) {
			groups = append(groups, f.Tag.Group)
		}
	}
	for _, group := range groups {
		if group != "" {
			fmt.Fprintf(page, "\n### %s: %s\n", command.Name, group)
		}
		fmt.Fprint(page, "\n| Flag | Default | Meaning |\n|---|---|---|\n")
		for _, f := range command.Flags {
			if f.Tag.Group == group && !f.Hidden {
				fmt.Fprintf(page, "| %s | %s | %s |\n", flagForms(f), flagDefault(f), flagMeaning(f))
			}
		}
	}
}

func flagForms(f *kong.Flag) string {
	form := "--" + f.Name
	if !f.IsBool() {
		byType := map[string]string{"Duration": "DURATION", "byteSize": "SIZE", "int": "N"}
		form += " " + cmp.Or(f.PlaceHolder, byType[f.Target.Type().Name()], "VALUE")
	}
	forms := []string{form}
	if f.Short != 0 {
		forms = append(forms, "-"+string(f.Short))
	}
	for _, alias := range f.Aliases {
		forms = append(forms, "--"+alias)
	}
	if f.Tag.Negatable != "" {
		forms = append(forms, "--no-"+f.Name)
	}
	return "`" + strings.Join(forms, "`, `") + "`"
}

func flagDefault(f *kong.Flag) string {
	switch {
	case f.Required:
		return "required"
	case f.IsBool() && f.Default == "true":
		return "on"
	case f.IsBool():
		return "off"
	case f.HasDefault:
		return "`" + f.Default + "`"
	}
	return ""
}

// flagMeaning is the flag's help, and its variable if that does not follow the introduction's rule.
func flagMeaning(f *kong.Flag) string {
	meaning := markdown(f.Help)
	usual := "TOKWIRE_" + strings.ToUpper(strings.NewReplacer("-", "_", ".", "_").Replace(f.Name))
	if variables := strings.Join(f.Envs, "`, `"); variables != usual {
		meaning += " Variable: `" + variables + "`."
	}
	return meaning
}

// markdown marks the flags, variables, paths and patterns in a help text as code.
func markdown(help string) string {
	code := regexp.MustCompile(`(^|[ (])(--[a-z.-]*[a-z]|[A-Z]+_[A-Z_]+|(?:unix://)?/[a-z0-9/]+|\*[a-z.]*|\{[a-z]+\}|#[a-z]+)`)
	return code.ReplaceAllString(help, "$1`$2`")
}
