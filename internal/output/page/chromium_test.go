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
	"time"

	"github.com/chromedp/chromedp"
	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/results"
)

// tab is a page in Chromium, which can resolve no name.
type tab struct {
	*WithT
	ctx context.Context
}

const phone, desktop = 390, 1920

func open(t *testing.T, p *Page, width int64, dark bool) tab {
	g := NewWithT(t)
	path, err := exec.LookPath(cmp.Or(os.Getenv("CHROMIUM"), "chromium"))
	g.Expect(err).NotTo(HaveOccurred(), "install Chromium (apt-get install chromium), or name it in CHROMIUM")
	file := filepath.Join(t.TempDir(), HTMLFile)
	html, _ := render(g, p)
	g.Expect(os.WriteFile(file, []byte(html), 0o644)).To(Succeed())
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path),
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
	g.Expect(chromedp.Do(ctx, chromedp.EmulateViewport(width, 844), chromedp.Navigate("file://"+file))).To(Succeed())
	return tab{g, ctx}
}

func (b tab) value(expression string) (string, error) {
	return chromedp.Run(b.ctx, chromedp.Evaluate[string]("String(("+expression+"))"))
}

const shownRows = `[...document.querySelectorAll(".matrix tbody th")].filter(cell => cell.checkVisibility()).map(cell => cell.firstChild.textContent)`

func TestChromiumFiltersAndOpensAFailure(t *testing.T) {
	old, current := storedReport(NewWithT(t)), storedReport(NewWithT(t))
	current.Specs[1].Outcome, current.Specs[1].Known = results.Fail, true
	b := open(t, New(nil, old, current), desktop, false)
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
		b := open(t, New(nil, run, benchmarkReport(1, 20_000), benchmarkReport(2, 20_000)), desktop, dark)
		b.Expect(b.value(`getComputedStyle(document.body).backgroundColor`)).To(Equal(background))
		b.Expect(b.value(minContrast)).To(WithTransform(func(text string) (float64, error) { return strconv.ParseFloat(text, 64) },
			BeNumerically(">=", 4.5)))
		b.Expect(b.value(`[document.title, document.images.length, performance.getEntriesByType("resource").length]`)).
			To(Equal("rollcall: 3 runs,0,0"))
		b.Expect(b.value(`document.querySelector(".card pre").innerText`)).To(ContainSubstring(hostile))
		b.Expect(b.value(`document.querySelector(".violation text:not(.cross)").checkVisibility()`)).To(Equal("true"))
		b.Expect(b.value(`document.documentElement.scrollWidth <= innerWidth`)).To(Equal("true"))
	}
}

// sevenRuns returns runs of which only the last fails its second spec.
func sevenRuns(g Gomega) (runs []*results.Report) {
	for i := range 7 {
		run := storedReport(g)
		run.Subject.Version = fmt.Sprintf("v1.3%d.0", i)
		for j := range 40 {
			run.Specs = append(run.Specs, results.Spec{ID: fmt.Sprint("status/one-of-many-with-a-long-name-", j), Outcome: results.Fail, Known: true})
		}
		runs = append(runs, run)
	}
	runs[6].Specs[1].Outcome, runs[6].Specs[1].Known = results.Fail, false
	return runs
}

// inView defines a function that reports whether nothing covers an element, and it is on the screen.
const inView = `window.inView = element => {
	const box = element.getClientRects()[0];
	return element.contains(document.elementFromPoint(box.left + 2, box.top + 2)) && element.contains(document.elementFromPoint(box.right - 2, box.bottom - 2));
}, `

func TestChromiumShowsTheAnswerOnTheFirstScreenOfAPhone(t *testing.T) {
	run := storedReport(NewWithT(t))
	run.Specs[1].Observed = "stalls"
	b := open(t, New(nil, run), phone, false)
	b.Expect(b.value(inView + `["#lead a", "#lead pre", "#legend"].map(selector => inView(document.querySelector(selector)))`)).To(Equal("true,true,true"))
	b.Expect(b.value(`document.querySelector("#lead a").click(), document.querySelector("details:target summary strong").textContent`)).To(Equal(run.Specs[0].ID))
	b.Expect(b.value(`document.querySelectorAll(".matrix tbody tr")[1].innerText`)).
		To(And(ContainSubstring(run.Specs[1].Promise), MatchRegexp(`–.observed\s+stalls`), Not(ContainSubstring("✓"))))
}

func TestChromiumKeepsFiltersAndRunsInTheAddress(t *testing.T) {
	runs := sevenRuns(NewWithT(t))
	b := open(t, New(nil, runs...), desktop, false)
	b.Expect(b.value(`filters.elements.show.value = "differs", filters.dispatchEvent(new Event("input")), ` + shownRows)).To(Equal(runs[6].Specs[1].ID))
	b.Expect(b.value(`[...filters.elements.run].slice(2).forEach(box => box.click()), ` + shownRows)).To(BeEmpty())
	const shownRuns = `[...document.querySelectorAll(".matrix thead th")].filter(cell => cell.checkVisibility()).length - 1`
	b.Expect(chromedp.Do(b.ctx, chromedp.Reload())).To(Succeed())
	b.Expect(b.value(`[filters.elements.show.value, ` + shownRuns + `]`)).To(Equal("differs,2"))
	b.Expect(b.value(`new Set([...document.querySelectorAll(".card, .failure")].filter(part => part.checkVisibility()).map(part => part.dataset.run)).size`)).To(Equal("2"))
	b.Expect(b.value(`document.querySelector("#lead a").click(), document.querySelector("details:target").checkVisibility()`)).To(Equal("true"))
	b.Expect(b.value(`history.back(), true`)).To(Equal("true"))
	b.Eventually(func() (string, error) { return b.value(`location.hash`) }).WithTimeout(time.Minute).Should(Equal("#specs"))
	b.Expect(b.value(`history.back(), true`)).To(Equal("true"))
	b.Eventually(func() (string, error) { return b.value(`[` + shownRuns + `, ` + shownRows + `]`) }).WithTimeout(time.Minute).Should(Equal("3," + runs[6].Specs[1].ID))
}

func TestChromiumOpensTheSameFailureAfterRunsAreAdded(t *testing.T) {
	runs := sevenRuns(NewWithT(t))
	link := New(nil, runs[6]).Lead.First[1].Link
	b := open(t, New(nil, runs...), desktop, false)
	b.Expect(b.value(fmt.Sprintf(`location.hash = %q, document.querySelector("details:target summary").innerText`, link))).
		To(HaveSuffix(runs[6].Specs[1].ID + " (" + string(runs[6].Specs[1].Level) + ") on " + runs[6].Subject.Title()))
}

func TestChromiumShowsASpecsNameBesideWhateverHasTheFocus(t *testing.T) {
	for _, width := range []int64{phone, desktop} {
		b := open(t, New(nil, sevenRuns(NewWithT(t))...), width, false)
		b.Expect(chromedp.Do(b.ctx, chromedp.Click(chromedp.CSS("h1")))).To(Succeed()) // A window without the focus has no focus events.
		b.Expect(b.value(inView + `[...document.querySelectorAll(".matrix a")].reverse().filter(link => {
			link.focus();
			return !inView(link) || !inView(link.closest("tr").querySelector("th span"));
		}).length`)).To(Equal("0"))
		b.Expect(b.value(`document.documentElement.scrollWidth <= innerWidth`)).To(Equal("true"))
	}
}

func TestChromiumAndAxeFindNothingSerious(t *testing.T) {
	g := NewWithT(t)
	axe, err := os.ReadFile(os.Getenv("AXE"))
	g.Expect(err).NotTo(HaveOccurred(), "name axe-core's axe.min.js in AXE, as make test-chromium does")
	runs := append(sevenRuns(g), upgradeReport(), benchmarkReport(1, 100), benchmarkReport(2, 100))
	for width, dark := range map[int64]bool{phone: true, desktop: false} {
		b := open(t, New(nil, runs...), width, dark)
		b.Expect(chromedp.Run(b.ctx, chromedp.Evaluate[bool](string(axe)+`;
			document.querySelectorAll("details").forEach(details => details.open = true);
			axe.run().then(found => window.serious = found.violations.filter(v => ["serious", "critical"].includes(v.impact)).map(v => v.id + v.nodes[0].html));
			true`))).To(BeTrue())
		b.Eventually(func() (string, error) { return b.value(`window.serious`) }).WithTimeout(time.Minute).ShouldNot(Equal("undefined"))
		b.Expect(b.value(`window.serious`)).To(BeEmpty())
	}
}
