// The runner, the tuner and the tables, on a fake worker.
#include <gmock/gmock.h>

#include "fake_device.h"
#include "harness/gate/full_sweep.h"
#include "harness/run/session.h"
#include "harness/tune/table_builder.h"
#include "harness/tune/tuner.h"

namespace fuselab {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

constexpr const char* kTwoCases = "[[1001], [2001]]";

void tune(FakeDevice& device, std::size_t max_evals = 100) {
  DeviceRunner& runner = device.start(RunKind::tune);
  TuneOptions options;
  options.max_evals = max_evals;
  tune_on_device(device.plan(), runner, options, TableLookup({}, runner.device_record()), 0);
}

TEST(Sampling, KeepsTheReportedTimeAfterTheWarmUp) {
  std::int64_t next = 1000;
  const TimingPolicy policy{.warm_ups = 2};
  EXPECT_EQ(policy.sample_turn([&] { return next++; }, true), Samples{1002});
  EXPECT_EQ(policy.sample_turn([&] { return next++; }, false), Samples{1003});
  EXPECT_THROW(interleave(1, 1, [](std::size_t, int) -> std::int64_t { throw std::range_error("lost"); }),
               std::range_error);
}

TEST(Sampling, GivesEachVariantItsOwnTurnsAndMixesThem) {
  std::vector<std::size_t> order;
  const std::vector<Samples> costs = interleave(3, 40, [&](std::size_t variant, int turn) {
    order.push_back(variant);
    return turn < 2 ? static_cast<std::int64_t>(1000 * variant + turn + 1) : 0;
  });
  EXPECT_THAT(costs, ElementsAre(Samples{1, 2}, Samples{1001, 1002}, Samples{2001, 2002}));
  EXPECT_THAT(order, SizeIs(120));
  EXPECT_FALSE(std::ranges::is_sorted(order));
}

TEST(Sampling, StopsEarlyForAClearLoserAndForLongLaunches) {
  const auto samples = [](std::int64_t cost, std::int64_t to_beat) {
    return TimingPolicy{.launches = 7, .to_beat = to_beat}.sample_turn([=] { return cost; }, true).size();
  };
  EXPECT_EQ(samples(105, 100), 7);
  EXPECT_EQ(samples(150, 100), 3);
  EXPECT_EQ(samples(400, 100), 2);
  EXPECT_EQ(samples(6'000'000, 0), 1);
}

TEST(Runner, ProbesAVariantOnceForAllCasesOfAGroup) {
  FakeDevice one("[9000]", "[[1001]]");
  FakeDevice two("[9000]", kTwoCases);
  for (FakeDevice* device : {&one, &two}) run_full_sweep(device->plan(), device->start(RunKind::check));
  EXPECT_THAT(one.log("check 9000 7"), testing::Not(IsEmpty()));
  EXPECT_EQ(two.log("check 9000 7"), one.log("check 9000 7"));
  EXPECT_THAT(two.log("sample"), IsEmpty());
  EXPECT_THAT(two.run().results, SizeIs(2));
}

TEST(Runner, AFailedProbeFailsEveryCaseAndIsNeverTimed) {
  FakeDevice device("[9000, 5000]", kTwoCases, "cost == 5000 ? 7 : 0");
  run_full_sweep(device.plan(), device.start(RunKind::run));
  EXPECT_EQ(std::ranges::count(device.run().results, Status::fail, &Result::status), 2);
  EXPECT_THAT(device.log("sample 5000"), IsEmpty());
  EXPECT_THAT(device.winners(), ElementsAre(9000, 9000));
}

TEST(Runner, TimesEachVariantAndConfirmsTheWinnerAlone) {
  FakeDevice device("[9000, 5000, 200000000]", "[[1001]]");
  run_full_sweep(device.plan(), device.start(RunKind::run));
  std::vector<std::size_t> samples;
  for (const Result& result : device.run().results) samples.push_back(result.timing.value().samples.size());
  EXPECT_THAT(samples, ElementsAre(15, 15, 5));
  EXPECT_THAT(device.winners(), ElementsAre(5000));
  EXPECT_TRUE(winners_of(device.run()).front()->built_alone);
}

TEST(Runner, DropsAnImpossibleTimeAndNotesARefusalWhileTiming) {
  FakeDevice device("[1, -1]", "[[1001]]");
  run_full_sweep(device.plan(), device.start(RunKind::run));
  EXPECT_THAT(device.run().results[0].timing_refused, testing::HasSubstr("impossible"));
  EXPECT_TRUE(device.run().results[1].fault.value().while_timed);
  EXPECT_THAT(device.winners(), IsEmpty());
  EXPECT_THAT(coverage_gaps(device.run(), {}), ElementsAre(testing::HasSubstr("has no time")));
}

TEST(Runner, RepeatsNothingThatTheStoreHas) {
  FakeDevice device("[9000, 5000]", kTwoCases);
  for (int round = 0; round < 2; ++round) run_full_sweep(device.plan(), device.start(RunKind::run));
  EXPECT_THAT(device.log("check"), IsEmpty());
  EXPECT_THAT(device.log("sample"), IsEmpty());
}

TEST(Tuner, ProbesOnlyTheWinnerAndTheDefault) {
  FakeDevice device("[9000, 7000, 5000, 6000]", "[[1001]]");
  tune(device);
  EXPECT_THAT(device.winners(), ElementsAre(5000));
  const Tuning& tuning = winners_of(device.run()).front()->tuning.value();
  EXPECT_EQ(tuning.verdict, TuningVerdict::faster);
  EXPECT_DOUBLE_EQ(tuning.gain, 1.8);
  for (const Result& result : device.run().results)
    EXPECT_EQ(result.probes > 0, result.is_default || result.is_winner);
}

TEST(Tuner, KeepsTheDefaultAgainstAGainOfUnderOnePercent) {
  FakeDevice device("[9000, 8950]", "[[1001]]");
  tune(device);
  EXPECT_THAT(device.winners(), ElementsAre(9000));
  EXPECT_EQ(winners_of(device.run()).front()->tuning.value().verdict, TuningVerdict::tie);
}

TEST(Tuner, DoesNotPraiseADefaultThatItHasHardlyCompared) {
  FakeDevice device("[5000, 7001, 7002, 7003, 7004, 7005, 7006, 7007, 7008, 7009, 7010]", "[[1001]]");
  for (const auto& [evaluations, verdict] : {std::pair(1, TuningVerdict::unchallenged),
                                             {9, TuningVerdict::unchallenged},
                                             {10, TuningVerdict::default_is_best}}) {
    tune(device, evaluations);
    EXPECT_EQ(winners_of(device.run()).front()->tuning.value().verdict, verdict);
  }
}

TEST(Tuner, SearchesAllCasesBeforeItProbesAny) {
  FakeDevice device("[9000, 5000, 7000]", kTwoCases, "cost == 5000 ? 2001 : 0");
  device.options().jobs = 2;
  tune(device);
  EXPECT_THAT(device.winners(), ElementsAre(7000, 7000));
  EXPECT_THAT(device.log("check 5000 7"), IsEmpty());
  EXPECT_THAT(device.log("check 7000 7"), testing::Not(IsEmpty()));
}

TEST(Tuner, EndsLongBeforeItsBudgetOnceAllIsTried) {
  FakeDevice device("[9000, 7000, 6000, 8000, 8500, 5000]", kTwoCases);
  DeviceRunner& runner = device.start(RunKind::tune);
  TuneOptions options;
  options.end = seconds_from_now(1e6);
  tune_on_device(device.plan(), runner, options, TableLookup({}, runner.device_record()), 0);
  EXPECT_THAT(device.run().results, SizeIs(12));
  EXPECT_THAT(device.winners(), ElementsAre(5000, 5000));
}

TEST(Tuner, GoesOnWhenTheLimitIsRaised) {
  FakeDevice device("[9000, 5000]", "[[1001]]");
  tune(device, 1);
  EXPECT_THAT(device.winners(), ElementsAre(9000));
  tune(device, 2);
  EXPECT_THAT(device.winners(), ElementsAre(5000));
  EXPECT_EQ(std::ranges::count(device.run().results, true, &Result::is_winner), 1);
}

TEST(Tuner, TakesTheNextBestWhereAWinnerFailsLater) {
  FakeDevice device("[9000, 5000, 7000]", kTwoCases, "cost == 5000 ? 2001 : 0");
  tune(device);
  EXPECT_THAT(device.winners(), ElementsAre(7000, 7000));
}

TEST(Tables, ServeTheNearestWinnerAndNeverAFailedDefault) {
  FakeDevice device("[5000, 9000, 7000]", kTwoCases, "cost == 5000 ? 2001 : 0");
  run_full_sweep(device.plan(), device.start(RunKind::run));
  TableBuilder builder;
  builder.add(device.run());
  const Table table = read_table(JsonNode::parse(table_json(builder.build(), "table.json"), "table.json"));
  ASSERT_THAT(table.entries, SizeIs(2));
  EXPECT_FALSE(table.entries.front().default_variant);
  const TableLookup lookup(table, device.run().devices.front());
  const auto choose = [&](const Shape& shape) {
    PlannedCase planned = device.plan().front();
    planned.c.shape = shape;
    planned.id = case_id(planned.c);
    const TableChoice choice = lookup.choose(planned, planned.variants, "").value();
    return fmt::format("{} {}", name_of(choice.table.match), variant_id(choice.variant));
  };
  EXPECT_EQ(choose({1001}), "exact relu/cost=7000");
  EXPECT_EQ(choose({3001}), "nearest relu/cost=7000");
  EXPECT_EQ(choose({2, 2}), "default relu/cost=9000");
}

TEST(Fingerprint, IsThatOfTheFirstRelease) {
  SessionRequest request;
  request.command = RunKind::tune;
  EXPECT_EQ(
      fingerprint(request,
                  "neon:emulated:neoverse-n1\nqemu-aarch64 version 7.2.22 (Debian 1:7.2+dfsg-7+deb12u18+b3)"),
      "43c621a7e7f4");
}

}  // namespace
}  // namespace fuselab
