#include <fmt/format.h>

#include <sstream>

#include "harness/cli/graph_files.h"
#include "harness/cli/graph_summary.h"
#include "harness/cli/session.h"
#include "harness/device/discovery.h"
#include "harness/model/graph_text.h"
#include "harness/spec/case_json.h"
#include "reference/registry.h"

namespace fuselab {
namespace {

// A node's own name, its type in the model, or what fuselab calls its operator, function or activation.
bool is_called(const Node& node, const std::string& word) {
  if (word == node.name || to_lower(word) == to_lower(node.type)) return true;
  if (!node.c) return false;
  const auto function = node.c->fields.find("function");
  return to_lower(word) == node.c->op->info().name ||
         (function != node.c->fields.end() && function->second == FieldValue(to_lower(word))) ||
         (node.is("activation") && to_lower(word) == traits(node.c->activation.type).name);
}

Names comma_separated(const std::string& text) {
  Names words;
  std::istringstream list(text);
  for (std::string word; std::getline(list, word, ',');) {
    if (!trim(word).empty()) words.emplace_back(trim(word));
  }
  return words;
}

Json verdict_json(const GraphVerdict& verdict, const std::string& model) {
  const std::string of_case = fmt::format("graph/{}/{}", model, verdict.name);
  Json result{
      {"id", of_case + "/" + verdict.subject},
      {"case",
       {{"op", "graph"}, {"dtype", traits(verdict.value.dtype).name}, {"shape", verdict.value.shape}}},
      {"case_id", of_case},
      {"kernel", verdict.subject},
      {"parameters", Json::object()},
      {"status", verdict.fault ? "fail" : "pass"},
      {"error", error_json(verdict.error)}};
  if (verdict.fault) result["fault"] = {{"kind", "mismatch"}, {"message", *verdict.fault}};
  return result;
}

class GraphJob {
 public:
  explicit GraphJob(const GraphArguments& arguments)
      : arguments_(arguments), name_(Path(arguments.files.at(0)).stem()), model_(load_model(arguments)) {
    if (arguments.devices.size() > 1) throw InputError("--device: a graph runs on one device");
    for (const std::string& file : arguments.kernels) {
      own_kernels_.push_back(std::make_shared<const Manifest>(read_manifest(JsonNode::load(file))));
      model_.files.insert(model_.files.end(), {file, own_kernels_.back()->source.path});
    }
    device_ =
        !arguments.devices.empty()
            ? arguments.devices.front()
            : std::string(name_of(own_kernels_.empty() ? Backend::opencl : own_kernels_.front()->backend));
    if (!arguments.table.empty()) table_ = read_table(JsonNode::load(arguments.table, kAnySize));
    Names used = model_.files;
    used.insert(used.end(), {arguments.files.front(), arguments.table});
    for (const std::string& output : {arguments.output, arguments.emit_config, arguments.dot}) {
      require_other_file(output, used);
      used.push_back(output);
    }
  }

  // With no device: what may fuse follows from the back end's manifests alone.
  Exit plan() {
    for (const std::string& line : model_.graph.unknown) print_warning(line);
    Target target(own_kernels_, [backend = backend_of_device_id(device_)](const PlannedCase& planned) {
      return variants_for(planned, backend);
    });
    const Fusion fusion = fuse_for(target);
    if (!arguments_.output.empty()) {
      RunRecord run{{},
                    "graph",
                    now_text(),
                    arguments_.seed,
                    true,
                    arguments_.files,
                    "",
                    0,
                    {},
                    Json::object(),
                    {{"graph", graph_json(model_.graph, fusion, {}, false)}},
                    {},
                    {}};
      write_file(arguments_.output, run_text(run));
    }
    if (arguments_.emit_config.empty()) return Exit::passed;
    const std::size_t cases =
        emit_config(arguments_.emit_config, name_, fusion.graph, target, arguments_.kernels);
    if (cases == 0)
      throw InputError(arguments_.files.front() +
                       ": the model has no node that a kernel takes, so there is no config to write");
    print_line(
        fmt::format("{}: {}", counted(static_cast<std::int64_t>(cases), "case"), arguments_.emit_config));
    return Exit::passed;
  }

  Exit run() {
    if (!model_.graph.unknown.empty())
      throw InputError(join(model_.graph.unknown, "\n") +
                       "\nThe model cannot be run, but --emit-config still writes the cases of the rest.");
    read_fallbacks();
    backend_of_device_id(device_);
    Session session(arguments_, name_, model_.files, "graph");
    session.find_devices({device_});
    const auto reproduce = [&](const Json& result, const Case* /*c*/) {
      return reproduce_command(session, result);
    };
    session.work(1, reproduce, [&](std::size_t /*device*/, Stages& stages, Recorder& recorder) {
      run_on(session, stages, recorder);
    });
    std::vector<Duty> duties;
    for (const auto& kernel : own_kernels_) {
      if (fallbacks_.empty())
        duties.push_back({Duty::Kind::of_kernel, kernel->hash, "for " + kernel->path.string(),
                          "it takes none of the model's nodes on this device"});
    }
    if (!is_meaningful_)
      duties.push_back({Duty::Kind::of_case, "", "end to end",
                        "an output has no finite value on these inputs; give others with --inputs"});
    if (!ran_a_kernel_ && fallbacks_.empty())
      duties.push_back(
          {Duty::Kind::of_case, "", "on " + device_, "no kernel for it takes any of the model's nodes"});
    const Exit exit = session.finish(duties);
    if (!first_wrong_.empty()) print_line(first_wrong_);
    return exit;
  }

 private:
  Fusion fuse_for(Target& target) const {
    Fusion fusion = fuse(model_.graph, target.objection());
    print_fusion(model_.graph, fusion);
    if (!arguments_.dot.empty()) write_file(arguments_.dot, graph_dot(model_.graph, fusion));
    return fusion;
  }

  void read_fallbacks() {
    const auto names_something = [&](const std::string& word) {
      return std::ranges::any_of(model_.graph.nodes,
                                 [&](const Node& node) { return is_called(node, word); }) ||
             std::ranges::any_of(all_operators(),
                                 [&](const Operator* op) { return op->info().name == to_lower(word); });
    };
    for (const std::string& list : arguments_.fallbacks) {
      for (const std::string& word : names_something(list) ? Names{list} : comma_separated(list)) {
        Names known;
        for (const Node& node : model_.graph.nodes) known.insert(known.end(), {node.name, node.type});
        if (!names_something(word))
          throw InputError("--fallback: " + unknown_name("operator or node", word, known));
        fallbacks_.push_back(word);
      }
    }
    // The variable may have been set for another model.
    const char* variable = std::getenv("FUSELAB_FALLBACK");
    for (const std::string& word : comma_separated(variable != nullptr ? variable : "")) {
      if (!names_something(word))
        print_warning(fmt::format("FUSELAB_FALLBACK: the model has no operator or node '{}'", word));
      if (names_something(word)) fallbacks_.push_back(word);
    }
  }

  void run_on(Session& session, Stages& stages, Recorder& recorder) {
    const Device& device = stages.rig().device();
    Target target(own_kernels_, [&](const PlannedCase& planned) { return usable_variants(planned, device); });
    recorder.say("");
    const Fusion fusion = fuse_for(target);
    recorder.expect(static_cast<double>(fusion.graph.nodes.size()));
    session.run().sections["graph"] = graph_json(model_.graph, fusion, {}, device.emulated());
    if (!table_.empty() && TableLookup(table_, stages.record()).empty())
      print_warning("the table has no entry for " + device.key);
    NodeRunner runner(stages, target, table_);
    GraphRun::Hooks hooks;
    hooks.falls_back = [&](const Node& node) {
      return std::ranges::any_of(fallbacks_, [&](const std::string& word) { return is_called(node, word); });
    };
    hooks.kernel_failed = [&](const Node& node, const Variant& variant, const TestVector& test) {
      note_failure(session, node, variant, test);
    };
    hooks.judged = [&](const GraphVerdict& verdict) { recorder.record_json(verdict_json(verdict, name_)); };
    GraphRun run(model_.graph, fusion.graph, input_tensors(model_, fusion.graph, arguments_.seed), runner,
                 stages, hooks);
    run.check_nodes();
    run.check_end_to_end();
    session.run().sections["graph"] = graph_json(model_.graph, fusion, run.reports(), device.emulated());
    if (!reproduction_.empty()) session.run().sections["graph"]["reproduction"] = reproduction_;
    ran_a_kernel_ = std::ranges::any_of(run.reports(),
                                        [](const NodeReport& report) { return report.choice.has_value(); });
    is_meaningful_ = std::ranges::all_of(fusion.graph.outputs, [&](const auto& output) {
      return std::ranges::any_of(run.truth()[output.second]->values(),
                                 [](double value) { return std::isfinite(value); });
    });
    if (!arguments_.dump.empty()) dump_graph(arguments_.dump, fusion.graph, run);
    recorder.say("");
    print_nodes(model_.graph, fusion.graph, run.reports(), device.emulated());
  }

  void note_failure(const Session& session, const Node& node, const Variant& variant,
                    const TestVector& test) {
    if (!reproduction_.empty()) return;
    const Path beside = std::filesystem::is_other(session.path()) ? Path("results") / name_
                                                                  : Path(session.path()).replace_extension();
    reproduction_ = write_reproduction(beside.string() + "-node", variant, test);
    wrong_node_ = node.name;
    first_wrong_ = fmt::format(
        "The first node that leaves its bound is {}, with the kernel {}.\n  To see it alone: {}\n  To go on "
        "meanwhile: --fallback {}",
        node.name, variant_id(variant),
        shell_command(session.command_words("check", {reproduction_}, device_)), shell_quote(node.name));
  }

  std::string reproduce_command(const Session& session, const Json& result) const {
    if (result.value("node", "") == wrong_node_ && !wrong_node_.empty())
      return shell_command(session.command_words("check", {reproduction_}, result["device"]));
    Names words = session.command_words("graph", arguments_.files, result["device"]);
    const auto absolute = [](const std::string& file) {
      return std::filesystem::absolute(file).lexically_normal().string();
    };
    for (const std::string& file : arguments_.kernels)
      words.insert(words.end(), {"--kernels", absolute(file)});
    for (const std::string& text : arguments_.input_shapes)
      words.insert(words.end(), {"--input-shape", text});
    for (const std::string& text : arguments_.inputs)
      words.insert(words.end(), {"--inputs", text.substr(0, text.find('=') + 1) +
                                                 absolute(text.substr(text.find('=') + 1))});
    for (const std::string& word : fallbacks_) words.insert(words.end(), {"--fallback", word});
    if (!arguments_.table.empty()) words.insert(words.end(), {"--table", absolute(arguments_.table)});
    return shell_command(words);
  }

  const GraphArguments& arguments_;
  std::string name_;
  LoadedModel model_;
  Kernels own_kernels_;
  std::string device_;
  Table table_;
  Names fallbacks_;
  bool ran_a_kernel_ = false;
  bool is_meaningful_ = true;
  // Of the first kernel that failed.
  std::string wrong_node_;
  std::string reproduction_;
  std::string first_wrong_;
};

}  // namespace

Exit graph_command(const GraphArguments& arguments) {
  GraphJob job(arguments);
  return arguments.dry_run || !arguments.emit_config.empty() ? job.plan() : job.run();
}

}  // namespace fuselab
