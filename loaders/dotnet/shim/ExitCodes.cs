// Environment.ExitCode for each run. The runtime has one for the process, and implements the
// property in native code, which it finds by name in a table. So the table's two entries are
// pointed at the methods here, before any code has used them.
using System;
using System.Collections.Generic;
using System.IO;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text;
using System.Threading;

namespace Berth;

static unsafe class ExitCodes
{
    const int Readable = 1;
    const int Writable = 2;

    // It flows to the threads and tasks that a run starts. Any other thread gets the latest run's.
    static readonly AsyncLocal<StrongBox<int>?> own = new();
    static StrongBox<int> latest = new();

    // Environment.Exit sets the runtime's own code, which then counts for the handlers. Until then
    // that has this value, which as a status is 0.
    const int NotExiting = int.MinValue;
    static readonly delegate*<int> getProcesses;
    static readonly delegate*<int, void> setProcesses;

    static ExitCodes()
    {
        getProcesses = (delegate*<int>)Replace("get_ExitCode", (nint)(delegate*<int>)&Get);
        setProcesses = (delegate*<int, void>)Replace("set_ExitCode", (nint)(delegate*<int, void>)&Set);
        if (setProcesses != null)
            setProcesses(NotExiting);
    }

    public static void BeginRun()
    {
        own.Value = latest = new StrongBox<int>();
        Current = 0; // for a runtime whose table was not found
    }

    // Compiling a use of the property looks it up, so that must wait for the static constructor.
    public static int Current
    {
        [MethodImpl(MethodImplOptions.NoInlining)]
        get => Environment.ExitCode;
        [MethodImpl(MethodImplOptions.NoInlining)]
        set => Environment.ExitCode = value;
    }

    static bool IsExiting => getProcesses != null && getProcesses() != NotExiting;

    static int Get() => IsExiting ? getProcesses() : (own.Value ?? latest).Value;

    static void Set(int code)
    {
        if (IsExiting)
            setProcesses(code);
        (own.Value ?? latest).Value = code;
    }

    [DllImport("libc.so.6")]
    static extern int mprotect(nint address, nint size, int access);

    // The runtime's constants, and its tables once they are relocated.
    static List<(nint Start, nint End)> ReadOnlyParts()
    {
        var parts = new List<(nint, nint)>();
        const string maps = "/proc/self/maps";
        foreach (string line in File.Exists(maps) ? File.ReadAllLines(maps) : [])
        {
            string[] fields = line.Split('-', ' ');
            if (line.EndsWith("/libcoreclr.so") && line.Contains(" r--p "))
                parts.Add(((nint)Convert.ToInt64(fields[0], 16), (nint)Convert.ToInt64(fields[1], 16)));
        }
        return parts;
    }

    static bool IsText(nint address, byte[] text, List<(nint Start, nint End)> parts)
    {
        foreach (var (start, end) in parts)
            if (address >= start && address <= end - text.Length)
                return new ReadOnlySpan<byte>((void*)address, text.Length).SequenceEqual(text);
        return false;
    }

    // An entry has the function's address, and then that of its name. Gives the old function.
    static nint Replace(string name, nint method)
    {
        byte[] text = Encoding.ASCII.GetBytes(name + '\0');
        var parts = ReadOnlyParts();
        foreach (var (start, end) in parts)
            for (nint* word = (nint*)start + 1; word < (nint*)end; word++)
                if (IsText(*word, text, parts) && mprotect(start, end - start, Readable | Writable) == 0)
                {
                    nint old = word[-1];
                    word[-1] = method;
                    mprotect(start, end - start, Readable);
                    return old;
                }
        return 0;
    }
}
