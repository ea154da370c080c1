// Package completion is "tokwire completion": it writes a shell's completion script from the model of the command line.
package completion

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/template"

	"github.com/alecthomas/kong"

	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/internal/sim"
)

// command and flag are kong's model, cut down to what a shell can offer.
type command struct {
	Name, Help string
	Flags      []flag
	Words      string // the choices for its arguments; without any, files are offered
	HasArgs    bool
}

type flag struct {
	Name, Help string
	TakesValue bool
	Words      string // the choices for its value
	Path       bool
}

// Write writes the script for a shell: bash, zsh or fish.
func Write(out io.Writer, shell string, app *kong.Application) error {
	var commands []command
	for _, node := range app.Children {
		if !node.Hidden {
			commands = append(commands, newCommand(node, app.HelpFlag))
		}
	}
	scripts := map[string]string{"bash": bashScript, "zsh": zshScript, "fish": fishScript}
	script := template.Must(template.New(shell).Parse(scripts[shell]))
	if err := script.Execute(out, commands); err != nil {
		return fmt.Errorf("writing the script: %w", err)
	}
	return nil
}

func newCommand(node *kong.Node, helpFlag *kong.Flag) command {
	c := command{Name: node.Name, Help: hint(node.Help), HasArgs: len(node.Positional) > 0}
	if c.HasArgs {
		c.Words = choices(node, node.Positional[0])
	}
	for _, f := range slices.Concat(node.Flags, []*kong.Flag{helpFlag}) {
		if f.Hidden {
			continue
		}
		c.Flags = append(c.Flags, flag{
			Name:       f.Name,
			Help:       hint(f.Help),
			TakesValue: !f.IsBool(),
			Words:      choices(node, f.Value),
			Path:       f.PlaceHolder == "FILE" || f.PlaceHolder == "DIR",
		})
	}
	return c
}

// choices returns the values that a flag or argument of a command can have, with spaces between them.
func choices(node *kong.Node, v *kong.Value) string {
	words := v.EnumSlice()
	switch {
	case v.Name == "engine" && node.Name == "sim":
		words = sim.Engines()
	case v.Name == "engine":
		words = slices.Concat([]string{"auto"}, engines.Names())
	case v.Name == "format" && (node.Name == "why" || node.Name == "plan"):
		words = []string{"text", "markdown", "json"}
	case v.Name == "format" && node.Name == "report":
		words = []string{"text", "markdown", "json", "csv", "html", "mooncake"}
	case v.Name == "format" && node.Name == "replay":
		words = []string{"text", "markdown", "json", "csv", "html"}
	case v.Name == "format" && node.Name == "run":
		words = []string{"text", "markdown", "json", "csv", "html", "svg"}
	}
	return strings.TrimSpace(strings.Join(words, " "))
}

// hint is the first sentence of a help text, without the characters that the shells would read.
func hint(help string) string {
	sentence, _, _ := strings.Cut(help, ". ")
	return strings.NewReplacer("'", "’", "[", "(", "]", ")", `\`, "", "\n", " ").Replace(strings.TrimSuffix(sentence, "."))
}

// Bash splits --flag=value into three words. With nothing to offer, -o default completes files.
const bashScript = `_tokwire() {
  local cur=${COMP_WORDS[COMP_CWORD]} prev=${COMP_WORDS[COMP_CWORD-1]} words=
  if [[ $cur == = ]]; then cur=; elif [[ $prev == = ]]; then prev=${COMP_WORDS[COMP_CWORD-2]}; fi
  if ((COMP_CWORD == 1)); then
    words='{{range .}}{{.Name}} {{end}}--help --version'
  else
    case "${COMP_WORDS[1]} $prev $cur" in
{{- range $command := .}}
{{- range .Flags}}{{if .Words}}
      "{{$command.Name}} --{{.Name}} "*) words='{{.Words}}' ;;
{{- end}}{{end}}
      "{{.Name}} "*" -"*) words='{{range .Flags}} --{{.Name}}{{end}}' ;;
{{- if .Words}}
      "{{.Name}} "*) words='{{.Words}}' ;;
{{- end}}
{{- end}}
    esac
  fi
  COMPREPLY=($(compgen -W "$words" -- "$cur"))
}
complete -o default -F _tokwire tokwire
`

const zshScript = `#compdef tokwire
_tokwire() {
  if ((CURRENT == 2)); then
    local -a commands=({{range .}}
      '{{.Name}}:{{.Help}}'{{end}}
    )
    _describe command commands
    return
  fi
  shift words
  ((CURRENT--))
  case $words[1] in
{{- range .}}
    {{.Name}}) _arguments -S{{range .Flags}} \
      '*--{{.Name}}{{if .TakesValue}}={{end}}[{{.Help}}]{{if .TakesValue}}:value:{{if .Words}}({{.Words}}){{else if .Path}}_files{{else}} {{end}}{{end}}'
{{- end}}{{if .HasArgs}} \
      '*:argument:{{if .Words}}({{.Words}}){{else}}_files{{end}}'{{end}} ;;
{{- end}}
  esac
}
if [[ $funcstack[1] == _tokwire ]]; then _tokwire "$@"; else compdef _tokwire tokwire; fi
`

const fishScript = `complete -c tokwire -f
{{- range $command := .}}
complete -c tokwire -n __fish_use_subcommand -a {{.Name}} -d '{{.Help}}'
{{- if .HasArgs}}
complete -c tokwire -n '__fish_seen_subcommand_from {{.Name}}' {{if .Words}}-a '{{.Words}}'{{else}}-F{{end}}
{{- end}}
{{- range .Flags}}
complete -c tokwire -n '__fish_seen_subcommand_from {{$command.Name}}' -l {{.Name}} -d '{{.Help}}'
{{- if .Words}} -x -a '{{.Words}}'{{else if .Path}} -r -F{{else if .TakesValue}} -x{{end}}
{{- end}}
{{- end}}
`
