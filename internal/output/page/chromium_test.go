//go:build chromium

package page

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/chromedp/chromedp"
	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/results"
)

// tab is a page in Chromium, which can resolve no name.
type tab struct {
	*WithT
	ctx context.Context
}

func open(t *testing.T, p *Page, dark bool) tab {
	g := NewWithT(t)
	path, err := exec.LookPath(cmp.Or(os.Getenv("CHROMIUM"), "chromium"))
	g.Expect(err).NotTo(HaveOccurred(), "install Chromium (apt-get install chromium), or name it in CHROMIUM")
	file := filepath.Join(t.TempDir(), HTMLFile)
	html, _ := render(g, p)
	g.Expect(os.WriteFile(file, []byte(html), 0o644)).To(Succeed())
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.WindowSize(1200, 900),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"),
		chromedp.Flag("blink-settings", "preferredColorScheme="+map[bool]string{true: "0", false: "1"}[dark]))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	browser, closeBrowser := chromedp.NewExecAllocator(t.Context(), options...)
	t.Cleanup(closeBrowser)
	ctx, closeTab := chromedp.NewContext(browser)
	t.Cleanup(closeTab)
	g.Expect(chromedp.Do(ctx, chromedp.Navigate("file://"+file))).To(Succeed())
	return tab{g, ctx}
}

func (b tab) value(expression string) (string, error) {
	return chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
}

const shownRows = `[...document.querySelectorAll(".matrix tbody th")].filter(cell => cell.checkVisibility()).map(cell => cell.textContent)`

func TestChromiumFiltersAndOpensAFailure(t *testing.T) {
	old, current := storedReport(NewWithT(t)), storedReport(NewWithT(t))
	current.Specs[1].Outcome, current.Specs[1].Known = results.Fail, true
	b := open(t, New(nil, old, current), false)
	choose := func(name, value string) {
		b.Expect(b.value(fmt.Sprintf(`(filters.elements.%[1]s.value = %[2]q, filters.dispatchEvent(new Event("input")))`, name, value))).
			To(Equal("true"))
	}
	choose("area", "status")
	b.Expect(b.value(shownRows)).To(Equal("status/follows-taint-added,status/follows-taint-removed"))
	choose("area", "")
	choose("show", "failed")
	b.Expect(b.value(shownRows)).To(Equal("rollout/budget-across-bad-templates,status/follows-taint-added"))
	choose("show", "differs")
	b.Expect(b.value(shownRows)).To(Equal("status/follows-taint-added"))

	b.Expect(chromedp.Do(b.ctx, chromedp.Click(chromedp.CSS(".matrix .doubt a")),
		chromedp.WaitVisible(chromedp.CSS("details.doubt[open]")))).To(Succeed())
	b.Expect(chromedp.Do(b.ctx, chromedp.SendKeys(chromedp.CSS("input[name=text]"), "nothing"))).To(Succeed())
	b.Expect(b.value(`filters.elements.count.value`)).To(Equal("0 of 3"))
}

// minContrast is WCAG's ratio between the background and the weakest of all texts.
const minContrast = `(() => {
	const light = colour => colour.match(/[\d.]+/g).slice(0, 3).map(v => v / 255).map(v => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4)
		.reduce((sum, v, i) => sum + v * [0.2126, 0.7152, 0.0722][i], 0.05);
	const background = light(getComputedStyle(document.body).backgroundColor);
	return Math.min(...[...document.querySelectorAll("p, a, td, dd, .sign, .key, svg text")].map(element => {
		const foreground = light(getComputedStyle(element)[element instanceof SVGElement ? "fill" : "color"]);
		return Math.max(foreground, background) / Math.min(foreground, background);
	}));
})()`

func TestChromiumShowsTextAsTextInLightAndInDark(t *testing.T) {
	for dark, background := range map[bool]string{false: "rgb(255, 255, 255)", true: "rgb(18, 22, 28)"} {
		run := storedReport(NewWithT(t))
		run.Subject.Name, run.Stop = hostile, &results.Stop{Message: hostile, Log: []string{hostile}}
		b := open(t, New(nil, run, benchmarkReport(1, 20_000), benchmarkReport(2, 20_000)), dark)
		b.Expect(b.value(`getComputedStyle(document.body).backgroundColor`)).To(Equal(background))
		b.Expect(b.value(minContrast)).To(WithTransform(func(text string) (float64, error) { return strconv.ParseFloat(text, 64) },
			BeNumerically(">=", 4.5)))
		b.Expect(b.value(`[document.title, document.images.length, performance.getEntriesByType("resource").length]`)).
			To(Equal("rollcall: 3 runs,0,0"))
		b.Expect(b.value(`document.querySelector("pre").innerText`)).To(ContainSubstring(hostile))
		b.Expect(b.value(`document.querySelector(".violation text:not(.cross)").checkVisibility()`)).To(Equal("true"))
		b.Expect(b.value(`document.documentElement.scrollWidth <= innerWidth`)).To(Equal("true"))
	}
}
