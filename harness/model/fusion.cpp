#include "harness/model/fusion.h"

#include <set>

#include "harness/model/fusion_rules.h"

namespace fuselab {
namespace {

class Fuser {
 public:
  Fuser(const Graph& model, const Objection& objection)
      : model_(model), objection_(objection), fusion_{model, {}, {}} {
    for (std::size_t position = 0; position < model.nodes.size(); ++position) {
      fusion_.graph.nodes[position].sources = {position};
      // What a wrong kernel leaves in a tensor is no fault of the model's.
      fusion_.graph.nodes[position].guard = nullptr;
    }
  }

  Fusion run() {
    // The refusals are those of the last round, which changes nothing.
    std::size_t nodes = 0;
    do {
      nodes = fusion_.graph.nodes.size();
      fusion_.refused.clear();
      for (const FusionRule& rule : fusion_rules()) {
        while (apply(rule)) continue;
      }
    } while (fusion_.graph.nodes.size() < nodes);
    return std::move(fusion_);
  }

 private:
  // A node takes part in one merger a pass, so what `uses` says of the others stays true. False if none did.
  bool apply(const FusionRule& rule) {
    Graph& graph = fusion_.graph;
    const Uses uses(graph);
    std::set<std::size_t> merged;
    std::vector<Merger> mergers;
    for (std::size_t producer = 0; producer < graph.nodes.size(); ++producer) {
      const ValueId value = graph.nodes[producer].outputs.front();
      for (const std::size_t consumer : std::set(uses.readers[value].begin(), uses.readers[value].end())) {
        if (merged.contains(producer) || merged.contains(consumer)) continue;
        NodePair pair{std::string(rule.name), graph.nodes[producer].name, graph.nodes[consumer].name};
        const std::size_t values = graph.values.size();
        try {
          std::optional<Merger> merger = attempt(rule, uses, producer, consumer);
          if (!merger ||
              std::ranges::any_of(merger->parts, [&](std::size_t part) { return merged.contains(part); }))
            continue;
          merged.insert(merger->parts.begin(), merger->parts.end());
          mergers.push_back(std::move(*merger));
          fusion_.fused.push_back(pair);
        } catch (const Refusal& refusal) {
          graph.values.resize(values);
          pair.reason = refusal.what();
          pair.cause = refusal.cause();
          fusion_.refused.push_back(pair);
        }
      }
    }
    for (const std::size_t part : merged) graph.nodes[part].sources.clear();
    for (Merger& merger : mergers) graph.nodes[merger.place] = std::move(merger.node);
    std::erase_if(graph.nodes, [](const Node& node) { return node.sources.empty(); });
    return !mergers.empty();
  }

  std::optional<Merger> attempt(const FusionRule& rule, const Uses& uses, std::size_t producer,
                                std::size_t consumer) {
    Graph& graph = fusion_.graph;
    std::optional<Merger> merger = rule.apply(graph, uses, producer, consumer);
    if (!merger) return merger;
    Node& node = merger->node;
    try {
      complete_case(node, graph);
    } catch (const CaseError& error) {
      throw Refusal("no kernel: {}", error.what());
    }
    node.sources.clear();
    for (const std::size_t part : merger->parts)
      std::ranges::copy(graph.nodes[part].sources, std::back_inserter(node.sources));
    std::ranges::sort(node.sources);
    std::vector<const Node*> originals;
    originals.reserve(node.sources.size());
    for (const std::size_t source : node.sources) originals.push_back(&model_.nodes[source]);
    if (const std::optional<Refusal> reason = objection_(node.c.value(), originals)) throw Refusal(*reason);
    return merger;
  }

  const Graph& model_;
  const Objection& objection_;
  Fusion fusion_;
};

}  // namespace

Fusion fuse(const Graph& model, const Objection& objection) { return Fuser(model, objection).run(); }

}  // namespace fuselab
