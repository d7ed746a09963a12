// One run or one library, in a runtime that outlives it. For a run, this does what the runtime does
// around a process's Main.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.IO;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.Loader;
using System.Threading;

namespace Berth;

[StackTraceHidden]
sealed class Guest
{
    const int Aborted = 128 + 6; // what a shell shows for SIGABRT
    const string OwnFrame = $" {nameof(Berth)}.{nameof(Guest)}.";

    readonly Bridge bridge;
    readonly Container container;
    readonly Threads threads = new();
    readonly Collector collector;
    GuestContext? context; // until the unload
    MethodInfo? main;
    Exports? exports;
    int exitCode;

    public Guest(Bridge bridge)
    {
        this.bridge = bridge;
        container = new Container(bridge);
        var assets = new AssemblyDependencyResolver(bridge.Path);
        context = new GuestContext(bridge.Path, bridge.IsCollectible, container, assets);
        collector = new Collector(context);
    }

    public void Load() =>
        main = container.LoadFile(context!, bridge.Path).EntryPoint
            ?? throw new MissingMethodException("it has no entry point");

    public void LoadLibrary()
    {
        Assembly library = container.LoadFile(context!, bridge.Path);
        LoadReferences(library, new HashSet<Assembly> { library });
        RuntimeHelpers.RunModuleConstructor(library.ManifestModule.ModuleHandle);
        exports = new Exports(library);
    }

    // The runtime would miss one only during a call, and an exception there ends the process.
    void LoadReferences(Assembly assembly, HashSet<Assembly> seen)
    {
        foreach (AssemblyName name in assembly.GetReferencedAssemblies())
        {
            Assembly needed;
            try
            {
                needed = context!.LoadFromAssemblyName(name);
            }
            catch (FileNotFoundException)
            {
                throw new FileNotFoundException($"{assembly.GetName().Name} needs the assembly "
                    + $"{name.Name} {name.Version}\n{container.AccountOf(name.Name!)}");
            }
            if (AssemblyLoadContext.GetLoadContext(needed) == context && seen.Add(needed))
                LoadReferences(needed, seen);
        }
    }

    public Answer FindSymbol(string name, out nint address)
    {
        address = 0;
        try
        {
            address = exports!.Find(name);
            return address == 0 ? Answer.Declined : Answer.Found;
        }
        catch (Exception failure)
        {
            bridge.Fail(failure);
            return Answer.Failed;
        }
    }

    // The copy of the execution context takes the program's culture and async locals with it.
    public int Run()
    {
        Thread caller = Thread.CurrentThread;
        bool wasBackground = caller.IsBackground;
        var process = new ProcessState(bridge, main!.Module.Assembly);
        caller.IsBackground = false;
        ExecutionContext.Run(ExecutionContext.Capture()!, RunToEnd, null);
        caller.IsBackground = wasBackground;
        if (!bridge.IsFinal)
            process.Restore();
        return exitCode;
    }

    void RunToEnd(object? unused)
    {
        ExitCodes.BeginRun();
        threads.FollowFromHere();
        context!.EnterContextualReflection();
        try
        {
            if (CallMain(bridge.Arguments) is int result)
                ExitCodes.Current = result;
            threads.WaitForForeground(bridge);
            Subscriptions.RaiseProcessExit(context, everyone: bridge.IsFinal);
            exitCode = ExitCodes.Current;
        }
        catch (Exception exception) when (!bridge.IsFinal && Report(exception))
        {
            exitCode = Aborted;
        }
    }

    // The compiler wraps a Main that gives a Task. Reflection would add frames to every trace.
    unsafe int? CallMain(string[] arguments)
    {
        RuntimeHelpers.RunModuleConstructor(main!.Module.ModuleHandle);
        nint code = main.MethodHandle.GetFunctionPointer();
        bool takesArguments = main.GetParameters().Length != 0;
        bool givesStatus = main.ReturnType != typeof(void);
        if (givesStatus && takesArguments)
            return ((delegate*<string[], int>)code)(arguments);
        if (givesStatus)
            return ((delegate*<int>)code)();
        if (takesArguments)
            ((delegate*<string[], void>)code)(arguments);
        else
            ((delegate*<void>)code)();
        return null;
    }

    // In a filter, so that it comes before the program's finally blocks, as the runtime's does.
    bool Report(Exception exception)
    {
        Subscriptions.RaiseUnhandled(exception,
            handler => handler.Target == container || context!.Owns(handler));
        // A trace's last frame is shown even if it is hidden.
        string[] lines = $"Unhandled exception. {exception}".Split('\n');
        lines = Array.FindAll(lines, line => !line.Contains(OwnFrame));
        bridge.PrintError(string.Join('\n', lines));
        return true;
    }

    // Null once the program is gone; until then, what remains.
    public string? TryUnload()
    {
        if (bridge.IsFinal)
            return "the .NET runtime, which its program has taken over";
        if (!bridge.IsCollectible)
            return "its assemblies, since collectible = no";
        if (context != null)
            LetGo();
        if (!collector.TryCollect())
            return threads.DescribeOne() ?? (collector.FinalizerIsStuck
                ? "a finalizer that has not returned"
                : "an object or a handle that refers to its assemblies");
        container.Close();
        return null;
    }

    // Not inlined, so that no reference stays behind in the frame that collects.
    [MethodImpl(MethodImplOptions.NoInlining)]
    void LetGo()
    {
        try
        {
            context!.Unload();
        }
        catch (Exception exception)
        {
            bridge.PrintError("Unhandled exception. " + exception);
        }
        Subscriptions.Cancel(context!);
        context = null;
        main = null;
        exports = null;
    }
}
