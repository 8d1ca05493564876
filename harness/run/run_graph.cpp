#include "harness/device/discovery.h"
#include "harness/model/graph_text.h"
#include "harness/results/file_kinds.h"
#include "harness/run/graph_files.h"
#include "harness/run/session.h"

namespace fuselab {

// The command graph.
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
  for (const std::string& word : split(text, ',')) {
    if (!trim(word).empty()) words.emplace_back(trim(word));
  }
  return words;
}

Names read_fallbacks(const Names& stated, const Graph& graph, Progress& progress) {
  const auto names_something = [&](const std::string& word) {
    return std::ranges::any_of(graph.nodes, [&](const Node& node) { return is_called(node, word); }) ||
           contains(builtin_operator_names(), to_lower(word));
  };
  Names words;
  for (const std::string& list : stated) {
    for (const std::string& word : names_something(list) ? Names{list} : comma_separated(list)) {
      Names known;
      for (const Node& node : graph.nodes) known.insert(known.end(), {node.name, node.type});
      if (!names_something(word))
        throw InputError("--fallback: " + unknown_name("operator or node", word, known));
      words.push_back(word);
    }
  }
  // The variable may have been left over from another model.
  const char* variable = std::getenv("FUSELAB_FALLBACK");
  for (const std::string& word : comma_separated(variable != nullptr ? variable : "")) {
    progress.warn(names_something(word)
                      ? fmt::format("FUSELAB_FALLBACK: '{}' runs on the reference, and is not checked",
                                    words.emplace_back(word))
                      : fmt::format("FUSELAB_FALLBACK: the model has no operator or node '{}'", word));
  }
  return words;
}

// For each operator: how many of its nodes are wanted, and the first of them.
Names nodes_where(const Graph& fused, const std::function<bool(std::size_t)>& is_wanted) {
  std::map<std::string, std::vector<const Node*>> groups;
  for (std::size_t position = 0; position < fused.nodes.size(); ++position) {
    const Node& node = fused.nodes[position];
    if (node.c && is_wanted(position)) groups[node.c->op->info().name].push_back(&node);
  }
  Names texts;
  for (const auto& [op, nodes] : groups)
    texts.push_back(fmt::format("{}, {}{} ({})", counted(std::ssize(nodes), op + " node"),
                                nodes.size() > 1 ? "such as " : "", nodes.front()->name,
                                case_id(nodes.front()->c.value())));
  return texts;
}

Json coverage_json(const ModelCoverage& coverage) {
  return {{"nodes", coverage.nodes},
          {"on_device", coverage.on_device},
          {"on_host", coverage.on_host},
          {"multiply_adds", coverage.multiply_adds},
          {"multiply_adds_on_device", coverage.multiply_adds_on_device}};
}

class ModelRun {
 public:
  ModelRun(const GraphRequest& request, Progress& progress)
      : request_(request),
        progress_(progress),
        name_(Path(request.files.at(0)).stem()),
        model_(load_model(request)) {
    if (request.devices.size() > 1) throw InputError("--device: a graph runs on one device");
    for (const std::string& file : request.kernels)
      own_kernels_.push_back(
          std::make_shared<const Manifest>(read_manifest(JsonNode::load(file), model_.operators)));
    device_ =
        !request.devices.empty()
            ? request.devices.front()
            : std::string(name_of(own_kernels_.empty() ? Backend::opencl : own_kernels_.front()->backend));
    found_.device = device_;
    for (const std::string& line : model_.graph.notes) progress.note(line);
    if (!request.table.empty()) table_ = read_table(JsonNode::load(request.table, kAnySize));
    require_replaceable(request.output, FileKind::results, {request.emit_config, request.dot});
    require_replaceable(request.emit_config, FileKind::emitted_config, {request.dot});
    require_replaceable(request.dot, FileKind::dot, {request.junit});
  }

  // With no device: what may fuse follows from the back end's manifests alone.
  GraphOutcome plan() {
    if (!request_.output.empty() && holds_results(request_.output))
      throw InputError(request_.output +
                       ": it holds results, and this command runs nothing; name another file");
    Target target(own_kernels_, [backend = backend_of_device_id(device_)](const PlannedCase& planned) {
      return variants_for(planned, backend);
    });
    const Fusion& fusion = fuse_for(target);
    const auto has_kernel = [&](std::size_t position) {
      return !target.plan(fusion.graph.nodes[position].c.value()).variants.empty();
    };
    found_.gaps = unknown_operator_lines(fusion.graph);
    const auto lacks_kernel = [&](std::size_t position) { return !has_kernel(position); };
    for (const std::string& nodes : nodes_where(fusion.graph, lacks_kernel))
      found_.gaps.push_back("no kernel takes " + nodes);
    for (const auto& kernel : own_kernels_) {
      const auto takes = [&](const Node& node) {
        return node.c &&
               std::ranges::count(target.plan(*node.c).variants, kernel.get(), &Variant::kernel) > 0;
      };
      if (std::ranges::none_of(fusion.graph.nodes, takes))
        progress_.warn(kernel->path.string() + ": " + target.why_unused(*kernel, fusion.graph));
    }
    found_.coverage = coverage_of(fusion.graph, has_kernel);
    RunRecord run = new_run(request_);
    run.problems = found_.gaps;
    run.file = request_.output;
    run.complete = true;
    run.graph = graph_json(model_.graph, fusion, {}, false);
    run.graph["coverage"] = coverage_json(found_.coverage);
    if (!run.file.empty()) save_run(run);
    if (!request_.emit_config.empty() &&
        (found_.coverage.on_device > 0 || found_.gaps.empty() || request_.dry_run))
      emit_config(request_, name_, fusion.graph, target, progress_);
    return std::move(found_);
  }

  GraphOutcome run() {
    fallbacks_ = read_fallbacks(request_.fallbacks, model_.graph, progress_);
    backend_of_device_id(device_);
    std::set<const Manifest*> kernels;
    for (const auto& kernel : own_kernels_) kernels.insert(kernel.get());
    Session& session = session_.emplace(request_, Names{device_}, Names{}, progress_, kernels);
    session.open(name_);
    session.work(std::bind_front(&ModelRun::reproduce_command, this),
                 [&](std::size_t /*device*/, DeviceRunner& runner, ResultStore& /*store*/) {
                   try {
                     run_on(runner);
                   } catch (const InputError&) {
                     bad_input_ = std::current_exception();
                   }
                 });
    if (bad_input_) std::rethrow_exception(bad_input_);
    found_.outcome = session.finish(requirements_);
    return std::move(found_);
  }

 private:
  const Fusion& fuse_for(Target& target) {
    // A JSON graph states the layouts that it wants.
    if (to_lower(Path(request_.files.front()).extension().string()) != ".json")
      choose_layouts(model_.graph, target.layout_preference(table_));
    found_.model = model_.graph;
    const Fusion& fusion = found_.fusion.emplace(fuse(model_.graph, target.objection()));
    if (!request_.dot.empty()) write_file(request_.dot, graph_dot(model_.graph, fusion));
    return fusion;
  }

  void run_on(DeviceRunner& runner) {
    const Device& device = runner.device();
    Target target(own_kernels_, [&](const PlannedCase& planned) { return usable_variants(planned, device); });
    const Fusion& fusion = fuse_for(target);
    progress_.expect(static_cast<double>(fusion.graph.nodes.size()));
    Json& report = session_->run().graph = graph_json(model_.graph, fusion, {}, device.emulated());
    if (!request_.table.empty() && TableLookup(table_, runner.device_record()).empty())
      progress_.warn("the table has no entry for " + device.key);
    NodeRunner nodes(runner, target, table_);
    const auto falls_back = [&](const Node& node) {
      return std::ranges::any_of(fallbacks_, [&](const std::string& word) { return is_called(node, word); });
    };
    GraphRun run(name_, model_.graph, fusion.graph, input_tensors(model_, fusion.graph, request_.seed), nodes,
                 {falls_back, std::bind_front(&ModelRun::note_failure, this)});
    run.check_nodes();
    run.check_end_to_end();
    found_.nodes = run.reports();
    report = graph_json(model_.graph, fusion, found_.nodes, device.emulated());
    if (!reproduction_.empty()) report["reproduction"] = reproduction_;
    if (!request_.dump.empty()) dump_graph(request_.dump, fusion.graph, run, model_.files);
    note_gaps(fusion.graph, run, target);
    report["coverage"] = coverage_json(found_.coverage);
  }

  void note_gaps(const Graph& fused, const GraphRun& run, Target& target) {
    const auto ran = [&](std::size_t position) { return found_.nodes[position].variant.has_value(); };
    found_.coverage = coverage_of(fused, ran);
    const auto falls_back = [&](std::size_t position) { return found_.nodes[position].falls_back; };
    for (const std::string& nodes : nodes_where(fused, falls_back))
      session_->run().left_out.push_back("On the reference, by --fallback: " + nodes);
    const auto lacks_kernel = [&](std::size_t position) { return !ran(position) && !falls_back(position); };
    for (const std::string& nodes : nodes_where(fused, lacks_kernel))
      requirements_.push_back({Covered::a_case, "", "for want of a kernel", nodes});
    for (const std::string& line : unknown_operator_lines(fused))
      requirements_.push_back({Covered::a_case, "", "in part of the model", line});
    for (const auto& kernel : fallbacks_.empty() ? own_kernels_ : Kernels{})
      requirements_.push_back({Covered::kernel, coverage_key(*kernel), "for " + kernel->path.string(),
                               target.why_unused(*kernel, fused)});
    if (std::ranges::none_of(found_.nodes, [](const NodeReport& node) { return node.variant.has_value(); })) {
      requirements_.push_back({Covered::a_case, "", "on " + device_,
                               fallbacks_.empty()
                                   ? "no kernel for it takes any of the model's nodes"
                                   : "no kernel ran, since these fall back: " + join(fallbacks_, ", ")});
    }
    for (const auto& [name, value] : fused.outputs) {
      if (std::ranges::none_of(run.truth()[value]->values(), [](double one) { return std::isfinite(one); }))
        requirements_.push_back({Covered::a_case, "", "end to end",
                                 name + " has no finite value on these inputs; give others with --inputs"});
    }
  }

  Names node_command() const { return session_->command_words(RunKind::check, {reproduction_}, device_); }

  void note_failure(const Node& node, const Variant& variant, const TestVector& test) {
    if (found_.first_wrong) return;
    const Path& file = session_->run().file;
    const Path beside = is_stream(file) ? Path("results") / name_ : Path(file).replace_extension();
    reproduction_ = write_reproduction(beside.string() + "-node", variant, test);
    found_.first_wrong = {node.name, variant_id(variant), shell_command(node_command())};
  }

  Names reproduce_command(const Result& result) const {
    if (found_.first_wrong && result.node == found_.first_wrong->front()) return node_command();
    Names words = session_->command_words(RunKind::graph, request_.files, result.device);
    for (const std::string& file : request_.kernels)
      words.insert(words.end(), {"--kernels", absolute_text(file)});
    for (const std::string& text : request_.operators) {
      const auto [type, file] = split_operator_option(text);
      words.insert(words.end(), {"--operator", type + (type.empty() ? "" : "=") + absolute_text(file)});
    }
    for (const std::string& text : request_.input_shapes) words.insert(words.end(), {"--input-shape", text});
    for (const std::string& text : request_.inputs)
      words.insert(words.end(), {"--inputs", text.substr(0, text.find('=') + 1) +
                                                 absolute_text(text.substr(text.find('=') + 1))});
    for (const std::string& word : fallbacks_) words.insert(words.end(), {"--fallback", word});
    if (!request_.table.empty()) words.insert(words.end(), {"--table", absolute_text(request_.table)});
    return words;
  }

  const GraphRequest& request_;
  Progress& progress_;
  std::string name_;
  LoadedModel model_;
  GraphOutcome found_{};
  Kernels own_kernels_;
  std::string device_;
  Table table_;
  Names fallbacks_;
  std::optional<Session> session_;
  std::vector<CoverageRequirement> requirements_;
  // The model's own values may turn out to be undefined only once they are computed.
  std::exception_ptr bad_input_;
  std::string reproduction_;
};

}  // namespace

GraphOutcome run_graph(const GraphRequest& request, Progress& progress) {
  ModelRun run(request, progress);
  return request.dry_run || !request.emit_config.empty() ? run.plan() : run.run();
}

}  // namespace fuselab
