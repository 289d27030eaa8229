//go:build unix

package scan_test

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/zclconf/go-cty/cty"

	"github.com/tfsafe/tfsafe/internal/script/scan"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

func request(t testing.TB, goos string, files map[string]string) scan.Request {
	dir := testenv.Dir(t, files)
	testenv.WriteFiles(t, dir, map[string]string{"ok.sh": "#!/bin/sh\n", "bad.sh": "#!/bin/sh\r\n"})
	modules, err := tfconfig.LoadTree(dir, ".terraform", false)
	require.NoError(t, err)
	return scan.Request{
		Modules: modules, Root: dir, OS: cmp.Or(goos, runtime.GOOS), Env: os.Environ(),
		Variable: func(name string) (cty.Value, bool) { return cty.StringVal("./bad.sh"), name == "given" },
	}
}

func verdict(site scan.Site) string {
	words := []string{string(site.Choice.Method)}
	for _, f := range site.Choice.Faults {
		words = append(words, string(f.Kind))
	}
	for _, flag := range []struct {
		word string
		set  bool
	}{{"unknown", site.Unknown}, {"suspect", len(site.Suspects) > 0}, {"disabled", site.Disabled}, {"doomed", site.StockFails()}} {
		if flag.set {
			words = append(words, flag.word)
		}
	}
	return strings.TrimSpace(strings.Join(words, " "))
}

func external(arguments string) string { return "data \"external\" \"a\" {\n" + arguments + "\n}\n" }

func localExec(arguments string) string {
	return "resource \"terraform_data\" \"a\" {\ninput = \"./bad.sh\"\nprovisioner \"local-exec\" {\n" + arguments + "\n}\n}\n"
}

func TestVerdicts(t *testing.T) {
	const bad = "interpreter CRLF doomed"
	for _, c := range []struct{ goos, config, want string }{
		{"", external(`program = ["${path.module}/ok.sh"]`), "native"},
		{"", external(`program = [null, "", "${abspath(path.module)}/bad.sh"]`), bad},
		{"", external(`program = ["bash", "bad.sh"]`), bad},
		{"", external(`program = [var.given]`) + `variable "given" { default = "./ok.sh" }`, bad},
		{"", external(`program = local.a`) + "locals {\na = [format(\"./%s.sh\", var.v)]\n}\nvariable \"v\" { default = \"bad\" }", bad},
		{"", external(`program = local.a`) + "locals {\na = local.b\nb = local.a\n}", "unknown suspect"},
		{"", external(`program = [aws_x.y.z]`), "unknown suspect"},
		{"", external(`program = ["./ok.sh", aws_x.y.z]`), "native unknown"},
		{"", external("program = [\"./bad.sh\"]\ncount = false ? 1 : 0"), "interpreter CRLF disabled"},
		{"", external("program = [\"./bad.sh\"]\nfor_each = aws_x.y"), "interpreter CRLF"},
		{"", external(`program = ["./absent.sh"]`), "MissingProgram"},
		{"", "check \"c\" {\n" + external(`program = ["./ok.sh"]`) + "}", "native"},
		{"", localExec(`command = "echo ${self.id}"`), "native unknown"},
		{"", localExec(`command = "${self.id} x"`), "native unknown suspect"},
		{"", localExec(`command = "cd . && ${self.input} ${self.id}"`), "interpreter CRLF unknown doomed"},
		{"", localExec("command = \"./bad.sh\"\non_failure = continue"), "interpreter CRLF"},
		{"", "removed {\nfrom = a.b\nprovisioner \"local-exec\" {\nwhen = destroy\ncommand = \"./bad.sh\"\n}\n}", "interpreter CRLF"},
		{"windows", external(`program = concat(["python3"], aws_x.y.z)`), "interpreter MissingProgram unknown doomed"},
		{"windows", external(`program = dirname("/") == "\\" ? ["powershell.exe", "x.ps1"] : ["./bad.sh"]`), "native"},
		{"windows", localExec("command = \"true\"\ninterpreter = [\"/bin/bash\", \"-c\"]"), "embedded MissingProgram doomed"},
		{"windows", localExec(`command = "az x \"a b\""`), "interpreter Quoting"},
		{"windows", localExec(`command = "./ok.sh"`), "embedded NotWindows doomed"},
		{"windows", localExec(`command = "dir"`), "native"},
	} {
		sites := scan.Scan(request(t, c.goos, map[string]string{"main.tf": c.config}))
		require.Len(t, sites, 1, c.config)
		require.Equal(t, c.want, verdict(sites[0]), c.config)
	}
}

func TestMissingProgramsAreNamed(t *testing.T) {
	for config, want := range map[string][]string{
		localExec(`command = "./outer.sh"`):                                 {"absent-a", "absent-b"},
		localExec(`command = "PATH=bin:$PATH; absent-d"`):                   nil,
		localExec(`command = "./given.sh absent-c x"`):                      {"absent-c"},
		localExec(`command = "${self.id == "" ? "./outer.sh" : "true"} x"`): {"absent-a", "absent-b"},
		localExec(`command = "${self.id} x"`):                               nil,
	} {
		sites := scan.Scan(request(t, "", map[string]string{
			"main.tf":  config,
			"outer.sh": "#!/bin/sh\n. ./lib.sh\nCMD=\"absent-b $1\"\n$CMD\nhelper\nif command -v absent-optional; then absent-optional; fi\n",
			"lib.sh":   "helper() { absent-a; }\n",
			"given.sh": "#!/bin/sh\nTOOL=$1\n$TOOL list\n",
		}))
		require.Len(t, sites, 1)
		require.ElementsMatch(t, want, sites[0].Choice.Missing, config)
	}
}

func TestChildrenOverridesAndJSON(t *testing.T) {
	var got []string
	for _, site := range scan.Scan(request(t, "", map[string]string{
		"main.tf": external(`program = ["./bad.sh"]`) + localExec(`command = "./bad.sh"`) +
			"module \"on\" {\nsource = \"./child\"\nscript = \"${path.module}/bad.sh\"\n}\n" +
			"module \"off\" {\nsource = \"./child\"\nscript = \"./ok.sh\"\ncount = 0\n}\n" +
			"module \"other\" { source = \"./other\" }",
		"override.tf":        external(`program = ["./ok.sh"]`) + localExec(`command = "./ok.sh"`),
		"child/main.tf.json": `{"variable": {"script": {}}, "data": {"external": {"j": {"program": ["${var.script}"]}}}}`,
		"other/main.tf":      external(`program = ["./bad.sh"]`) + "terraform {\nrequired_providers {\nexternal = { source = \"acme/external\" }\n}\n}",
	})) {
		got = append(got, fmt.Sprintf("%s %s:%d %s", site.Address, site.File, site.Line, verdict(site)))
	}
	require.Equal(t, []string{
		"data.external.a override.tf:2 native",
		"terraform_data.a override.tf:7 native",
		"module.off.data.external.j child/main.tf.json:1 native disabled",
		"module.on.data.external.j child/main.tf.json:1 interpreter CRLF doomed",
	}, got)
}

func BenchmarkScan(b *testing.B) {
	var plain strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&plain, "resource \"terraform_data\" \"r%d\" { input = \"text\" }\n", i)
	}
	for name, config := range map[string]string{"no scripts": plain.String(), "one script": plain.String() + external(`program = ["./ok.sh"]`)} {
		r := request(b, "", map[string]string{"main.tf": config})
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				scan.Scan(r)
			}
		})
	}
}

func TestLocalsThatGrowWithoutBoundAreUnknown(t *testing.T) {
	for step, length := range map[string]int{"local.l%d": 200, `"${local.l%[1]d}${local.l%[1]d}"`: 60, "[local.l%[1]d, local.l%[1]d]": 60} {
		config := external(fmt.Sprintf(`program = ["./ok.sh", jsonencode(local.l%d)]`, length)) + "locals {\nl0 = \"x\"\n"
		for i := range length {
			config += fmt.Sprintf("l%d = %s\n", i+1, fmt.Sprintf(step, i))
		}
		sites := scan.Scan(request(t, "", map[string]string{"main.tf": config + "}\n"}))
		require.Len(t, sites, 1)
		require.Equal(t, "native unknown", verdict(sites[0]), step)
	}
}
