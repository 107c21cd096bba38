// The page of `baton report --html`, in a real browser.
#include <unistd.h>

#include "test/report/fixture.h"

namespace baton::test {
namespace {

class Page : public Report {
 protected:
  void SetUp() override {
    if (!is_on_path("chromium")) GTEST_SKIP() << "no chromium: run scripts/setup --ci";
  }

  // Runs the page and then this script, and returns what that passed to `say`.
  Phrases in_browser(const std::string& script) const {
    write_file(page,
               read_file(page) + "<script>const said = [];" +
                   "const say = (...values) => said.push(values.join(' '));" + "try {" + script +
                   "} catch (error) { say(error); }" +
                   "document.body.textContent = `\\nsaid\\n${said.join('\\n')}\\n`;</script>");
    Command browser{
        "chromium",
        {"--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
         "--disable-background-networking", "--disable-component-update", "--disable-sync",
         "--host-resolver-rules=MAP * ~NOTFOUND", "--window-size=1200,800",
         "--user-data-dir=" + folder.path() + "/browser", "--dump-dom", "file://" + page},
        {{"HOME", folder.path()}}};
    if (geteuid() == 0) browser.arguments.emplace_back("--no-sandbox");
    const std::string document = expect_end(browser, 0).out;
    const std::size_t start = document.find("\nsaid\n") + 6;
    return split(document.substr(start, document.rfind('\n', document.find("</body>")) - start),
                 '\n');
  }
};

TEST_F(Page, SortsAndPicksLinesAndNamesStayText) {
  expect_pass(profiled(trace, "odd_names", 20));
  const Outcome text =
      expect_end(baton_command({"report", "--against", trace, trace, "--html", page}), 0, {"<img"});
  EXPECT_FALSE(contains(text.out, "\033"));
  EXPECT_EQ(in_browser(R"(
    say(document.title.split(':', 2), document.querySelectorAll('img, b, [src], [href]').length);
    say(byId('changes').tBodies[0].rows.length, byId('advice').children.length);
    byId('zoom-in').click();
    say(Math.round(run.end / view.span));
    byId('lines').tHead.rows[0].cells[2].click();
    const sorted = [...byId('lines').tBodies[0].rows];
    say(sorted.map((row) => row.cells[2].textContent));
    sorted[1].click();
    say(document.querySelector('.picked').lastChild.textContent.slice(0, 10));)"),
            (Phrases{"Baton report, watched 0", "5 2", "4", "20,8,1,1", "&lt;img src=x"}));
}

TEST_F(Page, AMillionEventsCanBeFollowedDownToOne) {
  if (is_sanitized()) GTEST_SKIP() << "a sanitizer takes a minute over this trace";
  MadeTrace made;
  made.device(0, true);
  made.site(10);
  made.site(20);
  for (long i = 0; i < 250'000; ++i)
    made.region(i == 200'000 ? 20 : 10, 1000 + 20 * i + (i > 200'000 ? 28 : 0));
  write_file(trace, made.text());
  expect_end(baton_command({"report", trace, "--html", page}), 0);
  EXPECT_LT(read_file(page).size(), 16'000'000);

  // The gap after line 20 lasts 40 us. A click shows it, from 20 us before, when that line's call
  // had 11 us to come.
  EXPECT_EQ(
      in_browser(R"(
    say(byId('status').textContent);
    say(run.lanes.map(({label}) => label));
    let bars = 0;
    const fillRect = pen.fillRect.bind(pen);
    pen.fillRect = (...box) => { ++bars; fillRect(...box); };
    draw();
    say(bars > view.width, bars < 3 * view.width);

    byId('gaps').tBodies[0].rows[1].click();
    say(byId('status').textContent.split(';')[0]);
    for (const [microseconds, lane] of [[12.5, 1], [16, 1], [19.5, 1], [40, 1], [11.3, 0]]) {
      const x = xOf(view.start + 1000 * microseconds);
      const y = AXIS_HEIGHT + lane * LANE_HEIGHT + 3;
      const colour = [...pen.getImageData(x, y, 1, 1).data].map((part) => part.toString(16));
      showTooltip({offsetX: x, offsetY: y, clientX: 0, clientY: 0});
      say(byId('tooltip').hidden ? 'idle' :
          `${colour.join('')} ${byId('tooltip').textContent.replace(/\n(\S+).*/, ' $1')}`);
    })"),
      (Phrases{"Showing 5.00 s of 5.00 s; 1,000,000 events in 2 lanes.",
               "thread 7,device 0 queue 0 (simulated)", "true true", "Showing 80.0 µs of 5.00 s",
               "e8a01eff upload app.c:20 1.00", "2a9461ff kernel app.c:20 4.00",
               "d1495bff download app.c:20 1.00", "idle", "8e6bc9ff target app.c:20 10.0"}));
}

}  // namespace
}  // namespace baton::test
