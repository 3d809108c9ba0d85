// Streams, events, capture and graphs, by the rules in cuda.h and the programming guide's "Creating a Graph Using
// Stream Capture". The legacy default stream is not modelled, and naming it is an error.
#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "tests/standin/cards.h"
#include "tests/standin/context.h"

using namespace standin;

// Each node comes after those that it depends on.
struct CUgraph_st {
    Operations nodes;
};

struct CUgraphExec_st {
    Operations nodes;
    Operations last_launch;  // launches of one graph never overlap
};

namespace {

void append(Operations& to, const Operations& more) {
    for (const auto& operation : more) {
        if (operation->work && std::ranges::find(to, operation) == to.end()) to.push_back(operation);
    }
}

void spoil_unless(bool holds, Capture& capture, CUresult code, const char* rule) {
    capture.invalidated |= !holds;
    require(holds, code, rule);
}

void wait_for(CUctx_st& context, const Position& position, CUresult code_if_captured) {
    if (position.capture)
        spoil_unless(false, *position.capture, code_if_captured, "captured work cannot be waited for");
    ++context.counts.waits;
    context.finish(position.last);
}

void join_capture(CUstream_st& stream, const std::shared_ptr<Capture>& capture) {
    stream.before_capture = std::exchange(stream.position.last, {});
    stream.position.capture = capture;
}

bool all_nodes_lead_to(const Operations& ends, const Operations& nodes) {
    std::set<const Operation*> reached;
    for (const auto& end : ends) reached.insert(end.get());
    for (const auto& node : std::views::reverse(nodes)) {
        if (!reached.contains(node.get())) return false;
        for (const auto& earlier : node->after) reached.insert(earlier.get());
    }
    return true;
}

// Copies the nodes, with those that depend on nothing made to depend on `start`.
Operations replay(const Operations& nodes, const Operations& start) {
    std::unordered_map<const Operation*, std::shared_ptr<Operation>> copy_of;
    Operations copies;
    for (const auto& node : nodes) {
        copies.push_back(
            std::make_shared<Operation>(Operation{node->work, node->after.empty() ? start : Operations{}}));
        for (const auto& earlier : node->after) copies.back()->after.push_back(copy_of.at(earlier.get()));
        copy_of[node.get()] = copies.back();
    }
    return copies;
}

}  // namespace

STANDIN_API CUresult cuStreamCreateWithPriority(CUstream* phStream, unsigned flags, int /*priority*/) {
    return call(__func__, [&](CUctx_st& context) {
        require(flags <= CU_STREAM_NON_BLOCKING, CUDA_ERROR_INVALID_VALUE, "unknown flags");
        *phStream = *context.streams.insert(context.create<CUstream_st>()).first;
    });
}

STANDIN_API CUresult cuStreamDestroy(CUstream hStream) {
    return call(__func__, [&](CUctx_st& context) {
        if (!context.live(hStream).position.capture) context.finish(hStream->position.last);
        context.streams.erase(hStream);
        context.destroy(hStream);
    });
}

STANDIN_API CUresult cuStreamSynchronize(CUstream hStream) {
    return call(__func__, [&](CUctx_st& context) {
        wait_for(context, context.live(hStream).position, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    });
}

STANDIN_API CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned Flags) {
    return call(__func__, [&](CUctx_st& context) {
        require(Flags == 0, CUDA_ERROR_INVALID_VALUE, "external events are not modelled");
        Position& position = context.live(hStream).position;
        const Position& awaited = context.live(hEvent).position;
        require(!awaited.capture || awaited.capture->open, CUDA_ERROR_INVALID_VALUE,
                "the event was last recorded in a capture that has ended");
        if (position.capture) {
            spoil_unless(awaited.capture == position.capture, *position.capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION,
                         "a captured stream waits for an event from outside its capture");
        } else if (awaited.capture) {
            join_capture(*hStream, awaited.capture);
        }
        append(position.last, awaited.last);
    });
}

STANDIN_API CUresult cuEventCreate(CUevent* phEvent, unsigned Flags) {
    return call(__func__, [&](CUctx_st& context) {
        require(Flags <= (CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING), CUDA_ERROR_INVALID_VALUE, "unknown flags");
        *phEvent = context.create<CUevent_st>();
        (*phEvent)->flags = Flags;
    });
}

STANDIN_API CUresult cuEventDestroy(CUevent hEvent) {
    return call(__func__, [&](CUctx_st& context) { context.destroy(hEvent); });
}

STANDIN_API CUresult cuEventRecord(CUevent hEvent, CUstream hStream) {
    return call(__func__, [&](CUctx_st& context) { context.live(hEvent).position = context.live(hStream).position; });
}

STANDIN_API CUresult cuEventSynchronize(CUevent hEvent) {
    return call(__func__, [&](CUctx_st& context) {
        require((context.live(hEvent).flags & CU_EVENT_BLOCKING_SYNC) != 0, CUDA_ERROR_INVALID_VALUE,
                "without CU_EVENT_BLOCKING_SYNC a real driver would keep a core busy while it waits");
        wait_for(context, hEvent->position, CUDA_ERROR_CAPTURED_EVENT);
    });
}

STANDIN_API CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode /*mode*/) {
    return call(__func__, [&](CUctx_st& context) {
        require(!context.live(hStream).position.capture, CUDA_ERROR_ILLEGAL_STATE, "the stream is being captured");
        join_capture(*hStream, std::make_shared<Capture>(Capture{hStream, std::this_thread::get_id(), {}}));
    });
}

STANDIN_API CUresult cuStreamEndCapture(CUstream hStream, CUgraph* phGraph) {
    return call(__func__, [&](CUctx_st& context) {
        *phGraph = nullptr;
        const auto [ends, capture] = context.live(hStream).position;
        require(capture != nullptr, CUDA_ERROR_ILLEGAL_STATE, "the stream is not being captured");
        require(capture->origin == hStream, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, "the capture began in another stream");
        require(capture->thread == std::this_thread::get_id(), CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD,
                "the capture began in another thread");
        capture->open = false;
        for (CUstream stream : context.streams) {
            if (stream->position.capture == capture) stream->position = {std::exchange(stream->before_capture, {}), {}};
        }
        require(!capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "");
        require(all_nodes_lead_to(ends, capture->nodes), CUDA_ERROR_STREAM_CAPTURE_UNJOINED,
                "a branch was not joined to the stream where the capture began");
        *phGraph = context.create<CUgraph_st>();
        (*phGraph)->nodes = capture->nodes;
    });
}

STANDIN_API CUresult cuGraphInstantiateWithFlags(CUgraphExec* phGraphExec, CUgraph hGraph, unsigned long long flags) {
    return call(__func__, [&](CUctx_st& context) {
        require(flags == 0 || flags == CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY, CUDA_ERROR_INVALID_VALUE,
                "flags that are not modelled");
        const Operations& nodes = context.live(hGraph).nodes;
        *phGraphExec = context.create<CUgraphExec_st>();
        (*phGraphExec)->nodes = nodes;
    });
}

STANDIN_API CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream) {
    return call(__func__, [&](CUctx_st& context) {
        Position& position = context.live(hStream).position;
        require(!position.capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "a graph is launched into a capture");
        append(position.last, context.live(hGraphExec).last_launch);
        context.counts.last_graph_node_count = std::ssize(hGraphExec->nodes);
        if (!hGraphExec->nodes.empty()) position.last = replay(hGraphExec->nodes, position.last);
        context.enqueue(hStream, [] {});
        hGraphExec->last_launch = position.last;
    });
}

STANDIN_API CUresult cuGraphDestroy(CUgraph hGraph) {
    return call(__func__, [&](CUctx_st& context) { context.destroy(hGraph); });
}

STANDIN_API CUresult cuGraphExecDestroy(CUgraphExec hGraphExec) {
    return call(__func__, [&](CUctx_st& context) { context.destroy(hGraphExec); });
}
